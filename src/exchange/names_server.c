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
    bool is_expired; /* removed by the next sweep */
    TAILQ_ENTRY(name) entry;
};

/* A look-up that is waiting for names to be published. */
struct lookup {
    struct name_server *server;
    struct rpc_id id;
    struct name_request request;
    struct timer *timeout;
    TAILQ_ENTRY(lookup) entry;
};

struct name_server {
    struct event_base *loop;
    struct rpc *rpc;
    size_t size;
    TAILQ_HEAD(, name) names; /* both lists are oldest first */
    TAILQ_HEAD(, lookup) lookups;
};

static bool range_includes(enum range range, const struct name_owner *a,
                           const struct name_owner *b)
{
    if (range == RANGE_NODE)
        return a->node == b->node;
    return range == RANGE_JOB || (a->world == b->world &&
                                  (range == RANGE_WORLD || a->rank == b->rank));
}

static struct reader name_request_entries(const struct name_request *request)
{
    return reader_of(request->entries.data, request->entries.length);
}

static size_t name_size(const struct name *name)
{
    return sizeof(*name) + strlen(name->key) + name->value.length;
}

static void name_server_sweep(struct name_server *server)
{
    for (struct name *next = TAILQ_FIRST(&server->names); next;) {
        struct name *name = next;

        next = TAILQ_NEXT(name, entry);
        if (!name->is_expired)
            continue;
        TAILQ_REMOVE(&server->names, name, entry);
        server->size -= name_size(name);
        buf_release(&name->value);
        free(name->key);
        free(name);
    }
}

static struct name *name_server_find(const struct name_server *server,
                                     const struct name_request *request,
                                     const char *key)
{
    struct name *best = NULL;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &server->names, entry) {
        if (!name->is_expired && (!best || name->range > best->range) &&
            strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher, &request->owner) &&
            range_includes(request->range, &name->publisher, &request->owner))
            best = name;
    }
    return best;
}

static bool name_server_can_satisfy(const struct name_server *server,
                                    const struct name_request *request)
{
    struct reader reader = name_request_entries(request);
    struct name_entry entry;
    int count = 0;

    while (name_entry_unpack(&entry, &reader))
        count += name_server_find(server, request, entry.key) != NULL;
    return count >= request->wanted;
}

static void name_server_reply(struct name_server *server, struct rpc_id id,
                              const struct name_request *request)
{
    struct reader reader = name_request_entries(request);
    struct name_entry entry;
    struct buf found = {0};

    while (name_entry_unpack(&entry, &reader)) {
        struct name *name = name_server_find(server, request, entry.key);

        if (!name)
            continue;
        name_entry_pack(&(struct name_entry){name->key, name->value.data,
                                             name->value.length,
                                             name->publisher.world,
                                             name->publisher.rank},
                        &found);
        name->is_expired = name->lifetime == LIFETIME_FIRST_READ;
    }
    rpc_reply(server->rpc, id,
              found.length ? NAME_STATUS_DONE : NAME_STATUS_NOT_FOUND, &found);
    buf_release(&found);
}

static void lookup_destroy(struct lookup *lookup)
{
    TAILQ_REMOVE(&lookup->server->lookups, lookup, entry);
    timer_destroy(lookup->timeout);
    buf_release(&lookup->request.entries);
    free(lookup);
}

static void lookup_fail(struct lookup *lookup, enum name_request_status status)
{
    rpc_reply(lookup->server->rpc, lookup->id, (int)status, NULL);
    lookup_destroy(lookup);
}

static void timeout_cb(void *arg)
{
    lookup_fail(arg, NAME_STATUS_TIMED_OUT);
}

/* Queue a look-up, and take ownership of REQUEST's entries. */
static void name_server_wait(struct name_server *server, struct rpc_id id,
                             struct name_request *request)
{
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    *lookup = (struct lookup){
        .server = server,
        .id = id,
        .request = *request,
        .timeout = timer_create_oneshot(server->loop, timeout_cb, lookup)};
    request->entries = (struct buf){0};
    TAILQ_INSERT_TAIL(&server->lookups, lookup, entry);
    if (request->timeout > 0)
        timer_start(lookup->timeout, request->timeout);
}

static void name_server_wake(struct name_server *server)
{
    for (struct lookup *next = TAILQ_FIRST(&server->lookups); next;) {
        struct lookup *lookup = next;

        next = TAILQ_NEXT(lookup, entry);
        if (name_server_can_satisfy(server, &lookup->request)) {
            name_server_reply(server, lookup->id, &lookup->request);
            lookup_destroy(lookup);
        }
    }
}

static bool name_server_has_conflict(const struct name_server *server,
                                     const struct name_request *request,
                                     const char *key)
{
    const struct name *name = NULL;

    TAILQ_FOREACH (name, &server->names, entry) {
        if (name->range == request->range && strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher, &request->owner) &&
            (name->lifetime != LIFETIME_FIRST_READ ||
             request->lifetime != LIFETIME_FIRST_READ))
            return true;
    }
    return false;
}

/* Return whether KEY occurs in REST, the entries that follow its own. */
static bool entries_contain(struct reader rest, const char *key)
{
    struct name_entry entry;

    while (name_entry_unpack(&entry, &rest)) {
        if (strcmp(entry.key, key) == 0)
            return true;
    }
    return false;
}

/* Publish all of REQUEST's names, or none. */
static enum name_request_status
name_server_publish(struct name_server *server,
                    const struct name_request *request)
{
    struct reader reader = name_request_entries(request);
    struct name_entry entry;

    if (server->size + request->entries.length > NAME_SERVER_SIZE_MAX)
        return NAME_STATUS_FULL;
    while (name_entry_unpack(&entry, &reader)) {
        if (name_server_has_conflict(server, request, entry.key) ||
            entries_contain(reader, entry.key))
            return NAME_STATUS_DUPLICATE;
    }
    for (reader = name_request_entries(request);
         name_entry_unpack(&entry, &reader);) {
        struct name *name = xcalloc(1, sizeof(*name));

        *name = (struct name){.key = xstrdup(entry.key),
                              .publisher = request->owner,
                              .range = request->range,
                              .lifetime = request->lifetime};
        buf_append(&name->value, entry.value, entry.length);
        server->size += name_size(name);
        TAILQ_INSERT_TAIL(&server->names, name, entry);
    }
    name_server_wake(server);
    return NAME_STATUS_DONE;
}

static bool name_request_removes(const struct name_request *request,
                                 const struct name *name)
{
    struct reader reader = name_request_entries(request);
    struct name_entry entry;
    bool is_named = reader.left == 0;

    if (!range_includes(RANGE_RANK, &name->publisher, &request->owner))
        return false;
    if (request->kind == NAME_OWNER_EXITED)
        return name->lifetime == LIFETIME_RANK;
    while (!is_named && name_entry_unpack(&entry, &reader))
        is_named = strcmp(entry.key, name->key) == 0;
    return is_named &&
           (request->range == RANGE_JOB || request->range == name->range);
}

static enum name_request_status
name_server_unpublish(struct name_server *server,
                      const struct name_request *request)
{
    bool has_found = request->entries.length == 0;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &server->names, entry) {
        name->is_expired = name_request_removes(request, name);
        has_found |= name->is_expired;
    }
    return has_found ? NAME_STATUS_DONE : NAME_STATUS_NOT_FOUND;
}

/* Fail the waiting look-ups of OWNER, which has exited, so that they do not
 * consume a LIFETIME_FIRST_READ name. */
static void name_server_cancel_lookups(const struct name_server *server,
                                       const struct name_owner *owner)
{
    for (struct lookup *next = TAILQ_FIRST(&server->lookups); next;) {
        struct lookup *lookup = next;

        next = TAILQ_NEXT(lookup, entry);
        if (range_includes(RANGE_RANK, &lookup->request.owner, owner))
            lookup_fail(lookup, NAME_STATUS_NOT_FOUND);
    }
}

static void name_server_handle(struct name_server *server, struct rpc_id id,
                               struct name_request *request)
{
    if (request->kind == NAME_OWNER_EXITED)
        name_server_cancel_lookups(server, &request->owner);
    if (request->kind == NAME_PUBLISH)
        rpc_reply(server->rpc, id, (int)name_server_publish(server, request),
                  NULL);
    else if (request->kind != NAME_LOOKUP)
        rpc_reply(server->rpc, id, (int)name_server_unpublish(server, request),
                  NULL);
    else if (name_server_can_satisfy(server, request))
        name_server_reply(server, id, request);
    else
        name_server_wait(server, id, request);
    name_server_sweep(server);
}

static int request_cb(struct rpc_id id, struct reader *reader, void *arg)
{
    struct name_request request;

    name_request_unpack(&request, reader);
    if (reader_finished(reader))
        name_server_handle(arg, id, &request);
    buf_release(&request.entries);
    return reader_finished(reader) ? 0 : -1;
}

void name_server_end_app(struct name_server *server, int world, int app)
{
    struct name *name = NULL;

    TAILQ_FOREACH (name, &server->names, entry)
        name->is_expired = name->lifetime == LIFETIME_APP &&
                           name->publisher.world == world &&
                           name->publisher.app == app;
    name_server_sweep(server);
}

struct name_server *name_server_create(struct event_base *loop, struct rpc *rpc)
{
    struct name_server *server = xcalloc(1, sizeof(*server));

    server->loop = loop;
    server->rpc = rpc;
    TAILQ_INIT(&server->names);
    TAILQ_INIT(&server->lookups);
    rpc_register(rpc, RPC_NAMES, request_cb, server);
    return server;
}

void name_server_destroy(struct name_server *server)
{
    if (!server)
        return;
    rpc_register(server->rpc, RPC_NAMES, NULL, NULL);
    for (struct lookup *next = TAILQ_FIRST(&server->lookups); next;) {
        struct lookup *lookup = next;

        next = TAILQ_NEXT(lookup, entry);
        lookup_destroy(lookup);
    }
    for (struct name *name = TAILQ_FIRST(&server->names); name;
         name = TAILQ_NEXT(name, entry))
        name->is_expired = true;
    name_server_sweep(server);
    free(server);
}

bool name_server_has_timed_wait(const struct name_server *server)
{
    const struct lookup *lookup = TAILQ_FIRST(&server->lookups);

    while (lookup && lookup->request.timeout <= 0)
        lookup = TAILQ_NEXT(lookup, entry);
    return lookup != NULL;
}
