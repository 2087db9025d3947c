#include "exchange/names_server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/timer.h"

struct name {
    char *key;
    struct buf value;
    struct name_owner publisher;
    enum range range;
    enum lifetime lifetime;
    bool is_spent; /* until the next sweep */
    TAILQ_ENTRY(name) entry;
};

/* A look-up that waits. */
struct seeker {
    struct name_server *name_server;
    struct rpc_id id;
    struct name_request name_request;
    struct timer *timeout;
    TAILQ_ENTRY(seeker) entry;
};

struct name_server {
    struct event_base *loop;
    struct rpc *rpc;
    size_t size;
    TAILQ_HEAD(, name) names; /* oldest first, as are the seekers */
    TAILQ_HEAD(, seeker) seekers;
};

static bool range_includes(enum range range, const struct name_owner *a,
                           const struct name_owner *b)
{
    if (range == RANGE_NODE)
        return a->node == b->node;
    return range == RANGE_JOB || (a->world == b->world &&
                                  (range == RANGE_WORLD || a->rank == b->rank));
}

static struct reader
name_request_entries(const struct name_request *name_request)
{
    return reader_of(name_request->entries.data, name_request->entries.length);
}

static size_t name_size(const struct name *name)
{
    return sizeof(*name) + strlen(name->key) + name->value.length;
}

static void name_server_sweep(struct name_server *name_server)
{
    for (struct name *next = TAILQ_FIRST(&name_server->names); next;) {
        struct name *name = next;

        next = TAILQ_NEXT(name, entry);
        if (!name->is_spent)
            continue;
        TAILQ_REMOVE(&name_server->names, name, entry);
        name_server->size -= name_size(name);
        buf_release(&name->value);
        free(name->key);
        free(name);
    }
}

static struct name *name_server_find(const struct name_server *name_server,
                                     const struct name_request *name_request,
                                     const char *key)
{
    struct name *best = NULL;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &name_server->names, entry) {
        if (!name->is_spent && (!best || name->range > best->range) &&
            strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher,
                           &name_request->owner) &&
            range_includes(name_request->range, &name->publisher,
                           &name_request->owner))
            best = name;
    }
    return best;
}

static bool name_server_can_satisfy(const struct name_server *name_server,
                                    const struct name_request *name_request)
{
    struct reader reader = name_request_entries(name_request);
    struct name_entry sought;
    int count = 0;

    while (name_entry_unpack(&sought, &reader))
        count +=
            name_server_find(name_server, name_request, sought.key) != NULL;
    return count >= name_request->wanted;
}

static void name_server_answer(struct name_server *name_server,
                               struct rpc_id id,
                               const struct name_request *name_request)
{
    struct reader reader = name_request_entries(name_request);
    struct name_entry sought;
    struct buf found = {0};

    while (name_entry_unpack(&sought, &reader)) {
        struct name *name =
            name_server_find(name_server, name_request, sought.key);

        if (!name)
            continue;
        name_entry_pack(&(struct name_entry){name->key, name->value.data,
                                             name->value.length,
                                             name->publisher.world,
                                             name->publisher.rank},
                        &found);
        name->is_spent = name->lifetime == LIFETIME_FIRST_READ;
    }
    rpc_reply(name_server->rpc, id,
              found.length ? NAME_STATUS_DONE : NAME_STATUS_NOT_FOUND, &found);
    buf_release(&found);
}

static void seeker_destroy(struct seeker *seeker)
{
    TAILQ_REMOVE(&seeker->name_server->seekers, seeker, entry);
    timer_destroy(seeker->timeout);
    buf_release(&seeker->name_request.entries);
    free(seeker);
}

static void seeker_fail(struct seeker *seeker, enum name_request_status status)
{
    rpc_reply(seeker->name_server->rpc, seeker->id, (int)status, NULL);
    seeker_destroy(seeker);
}

static void timeout_cb(void *arg)
{
    seeker_fail(arg, NAME_STATUS_TIMED_OUT);
}

/* Takes the errand's listings. */
static void name_server_wait(struct name_server *name_server, struct rpc_id id,
                             struct name_request *name_request)
{
    struct seeker *seeker = xcalloc(1, sizeof(*seeker));

    *seeker = (struct seeker){
        .name_server = name_server,
        .id = id,
        .name_request = *name_request,
        .timeout = timer_create_oneshot(name_server->loop, timeout_cb, seeker)};
    name_request->entries = (struct buf){0};
    TAILQ_INSERT_TAIL(&name_server->seekers, seeker, entry);
    if (name_request->timeout > 0)
        timer_start(seeker->timeout, name_request->timeout);
}

static void name_server_wake(struct name_server *name_server)
{
    for (struct seeker *next = TAILQ_FIRST(&name_server->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        if (name_server_can_satisfy(name_server, &seeker->name_request)) {
            name_server_answer(name_server, seeker->id, &seeker->name_request);
            seeker_destroy(seeker);
        }
    }
}

static bool name_server_has_rival(const struct name_server *name_server,
                                  const struct name_request *name_request,
                                  const char *key)
{
    const struct name *name = NULL;

    TAILQ_FOREACH (name, &name_server->names, entry) {
        if (name->range == name_request->range && strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher,
                           &name_request->owner) &&
            (name->lifetime != LIFETIME_FIRST_READ ||
             name_request->lifetime != LIFETIME_FIRST_READ))
            return true;
    }
    return false;
}

/* REST is the listings after KEY's. */
static bool entries_repeat(struct reader rest, const char *key)
{
    struct name_entry name_entry;

    while (name_entry_unpack(&name_entry, &rest)) {
        if (strcmp(name_entry.key, key) == 0)
            return true;
    }
    return false;
}

/* All of them, or none. */
static enum name_request_status
name_server_publish(struct name_server *name_server,
                    const struct name_request *name_request)
{
    struct reader reader = name_request_entries(name_request);
    struct name_entry name_entry;

    if (name_server->size + name_request->entries.length > NAME_SERVER_SIZE_MAX)
        return NAME_STATUS_FULL;
    while (name_entry_unpack(&name_entry, &reader)) {
        if (name_server_has_rival(name_server, name_request, name_entry.key) ||
            entries_repeat(reader, name_entry.key))
            return NAME_STATUS_TAKEN;
    }
    for (reader = name_request_entries(name_request);
         name_entry_unpack(&name_entry, &reader);) {
        struct name *name = xcalloc(1, sizeof(*name));

        *name = (struct name){.key = xstrdup(name_entry.key),
                              .publisher = name_request->owner,
                              .range = name_request->range,
                              .lifetime = name_request->lifetime};
        buf_append(&name->value, name_entry.value, name_entry.length);
        name_server->size += name_size(name);
        TAILQ_INSERT_TAIL(&name_server->names, name, entry);
    }
    name_server_wake(name_server);
    return NAME_STATUS_DONE;
}

static bool name_request_withdraws(const struct name_request *name_request,
                                   const struct name *name)
{
    struct reader reader = name_request_entries(name_request);
    struct name_entry name_entry;
    bool is_named = reader.left == 0;

    if (!range_includes(RANGE_RANK, &name->publisher, &name_request->owner))
        return false;
    if (name_request->kind == NAME_OWNER_EXITED)
        return name->lifetime == LIFETIME_RANK;
    while (!is_named && name_entry_unpack(&name_entry, &reader))
        is_named = strcmp(name_entry.key, name->key) == 0;
    return is_named && (name_request->range == RANGE_JOB ||
                        name_request->range == name->range);
}

static enum name_request_status
name_server_withdraw(struct name_server *name_server,
                     const struct name_request *name_request)
{
    bool has_found = name_request->entries.length == 0;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &name_server->names, entry) {
        name->is_spent = name_request_withdraws(name_request, name);
        has_found |= name->is_spent;
    }
    return has_found ? NAME_STATUS_DONE : NAME_STATUS_NOT_FOUND;
}

/* A dead rank must not be given a name that goes at its first reading. */
static void name_server_dismiss(const struct name_server *name_server,
                                const struct name_owner *owner)
{
    for (struct seeker *next = TAILQ_FIRST(&name_server->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        if (range_includes(RANGE_RANK, &seeker->name_request.owner, owner))
            seeker_fail(seeker, NAME_STATUS_NOT_FOUND);
    }
}

static void name_server_run(struct name_server *name_server, struct rpc_id id,
                            struct name_request *name_request)
{
    if (name_request->kind == NAME_OWNER_EXITED)
        name_server_dismiss(name_server, &name_request->owner);
    if (name_request->kind == NAME_PUBLISH)
        rpc_reply(name_server->rpc, id,
                  (int)name_server_publish(name_server, name_request), NULL);
    else if (name_request->kind != NAME_LOOKUP)
        rpc_reply(name_server->rpc, id,
                  (int)name_server_withdraw(name_server, name_request), NULL);
    else if (name_server_can_satisfy(name_server, name_request))
        name_server_answer(name_server, id, name_request);
    else
        name_server_wait(name_server, id, name_request);
    name_server_sweep(name_server);
}

static int question_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct name_request name_request;

    name_request_unpack(&name_request, request);
    if (reader_finished(request))
        name_server_run(arg, id, &name_request);
    buf_release(&name_request.entries);
    return reader_finished(request) ? 0 : -1;
}

void name_server_end_app(struct name_server *name_server, int world, int app)
{
    struct name *name = NULL;

    TAILQ_FOREACH (name, &name_server->names, entry)
        name->is_spent = name->lifetime == LIFETIME_APP &&
                         name->publisher.world == world &&
                         name->publisher.app == app;
    name_server_sweep(name_server);
}

struct name_server *name_server_create(struct event_base *loop, struct rpc *rpc)
{
    struct name_server *name_server = xcalloc(1, sizeof(*name_server));

    name_server->loop = loop;
    name_server->rpc = rpc;
    TAILQ_INIT(&name_server->names);
    TAILQ_INIT(&name_server->seekers);
    rpc_register(rpc, RPC_NAMES, question_cb, name_server);
    return name_server;
}

void name_server_destroy(struct name_server *name_server)
{
    if (!name_server)
        return;
    rpc_register(name_server->rpc, RPC_NAMES, NULL, NULL);
    for (struct seeker *next = TAILQ_FIRST(&name_server->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        seeker_destroy(seeker);
    }
    for (struct name *name = TAILQ_FIRST(&name_server->names); name;
         name = TAILQ_NEXT(name, entry))
        name->is_spent = true;
    name_server_sweep(name_server);
    free(name_server);
}
