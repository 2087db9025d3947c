/* Contributions are gathered up the tree, but only as far as the lowest slot
 * whose subtree holds every member.  That slot releases the combined data along
 * the same links, so each link carries one message each way.
 *
 * Links preserve order, so there are no sequence numbers: a contribution
 * belongs to the oldest fence of its name that is still waiting for its
 * sender. */
#include "exchange/fence.h"

#include <limits.h>
#include <string.h>
#include <sys/queue.h>

#include "base/timer.h"
#include "mesh/tree.h"

/* Every kind carries: name, bitmap of members, data, one-byte failure flag. */
enum fence_kind { FENCE_GATHER, FENCE_RELEASE, FENCE_SKIP };

/* This leaves room for the failure flag. */
enum { FENCE_DATA_MAX = MESSAGE_SIZE_MAX - 1 };

struct bytes {
    const char *data;
    size_t length;
};

struct contribution {
    struct bytes name;
    struct bytes members;
    bool has_failed;
    struct bytes data;
};

struct fence {
    struct fences *fences;
    struct buf name;
    struct message *gathered; /* the data so far, without the failure flag */
    bool has_failed;
    /* The slots that contribute here: our own, if it is a member, and each
     * child whose subtree has a member. */
    struct source {
        int slot;
        bool has_arrived;
    } sources[TREE_CHILDREN_MAX + 1];
    int source_count;
    int arrived_count;
    bool has_members_above;
    struct message *unclaimed; /* the release, if this slot was not waiting */
    fence_f callback;          /* NULL unless this slot is waiting */
    void *arg;
    struct timer *timeout; /* NULL unless that wait has a time limit */
    TAILQ_ENTRY(fence) entry;
};

struct fences {
    struct event_base *loop;
    struct mesh *mesh;
    TAILQ_HEAD(, fence) open; /* oldest first */
};

static size_t members_size(const struct fences *fences)
{
    return ((size_t)mesh_slot_count(fences->mesh) + CHAR_BIT - 1) / CHAR_BIT;
}

static struct source *fence_source(struct fence *fence, int slot)
{
    for (int i = 0; i < fence->source_count; i++) {
        if (fence->sources[i].slot == slot)
            return &fence->sources[i];
    }
    return NULL;
}

static void fence_notify(struct fence *fence,
                         const struct fence_outcome *outcome)
{
    fence_f callback = fence->callback;

    fence->callback = NULL;
    timer_destroy(fence->timeout);
    fence->timeout = NULL;
    if (callback)
        callback(outcome, fence->arg);
}

/* Other slots may have seen our contribution, so a timeout does not retract
 * it. */
static void timeout_cb(void *arg)
{
    fence_notify(arg, &(struct fence_outcome){.result = FENCE_TIMED_OUT});
}

static struct message *
contribution_begin(const struct contribution *contribution,
                   enum fence_kind kind)
{
    struct message *message =
        message_create(CHANNEL_FENCE, (int)kind, LANE_BULK);

    buf_pack_bytes(&message->body, contribution->name.data,
                   contribution->name.length);
    buf_pack_bytes(&message->body, contribution->members.data,
                   contribution->members.length);
    return message;
}

static struct fence *fence_create(struct fences *fences,
                                  const struct contribution *first)
{
    struct fence *fence = xcalloc(1, sizeof(*fence));

    fence->fences = fences;
    buf_append(&fence->name, first->name.data, first->name.length);
    fence->gathered = contribution_begin(first, FENCE_GATHER);
    for (int slot = 0; slot < mesh_slot_count(fences->mesh); slot++) {
        if (!((unsigned char)first->members.data[slot / CHAR_BIT] >>
                  slot % CHAR_BIT &
              1))
            continue;
        int hop = mesh_next_hop(fences->mesh, slot);
        if (hop == mesh_parent(fences->mesh))
            fence->has_members_above = true;
        else if (!fence_source(fence, hop))
            fence->sources[fence->source_count++].slot = hop;
    }
    TAILQ_INSERT_TAIL(&fences->open, fence, entry);
    return fence;
}

static void fence_finish(struct fence *fence,
                         const struct fence_outcome *outcome)
{
    TAILQ_REMOVE(&fence->fences->open, fence, entry);
    fence_notify(fence, outcome);
    buf_release(&fence->name);
    message_unref(fence->gathered);
    message_unref(fence->unclaimed);
    free(fence);
}

static bool fence_is_named(const struct fence *fence, struct bytes name)
{
    return fence->name.length == name.length &&
           memcmp(buf_text(&fence->name), name.data, name.length) == 0;
}

static int contribution_unpack(struct contribution *contribution,
                               const struct message *message)
{
    struct reader reader = message_reader(message);
    struct bytes *data = &contribution->data;

    contribution->name.data = reader_bytes(&reader, &contribution->name.length);
    contribution->members.data =
        reader_bytes(&reader, &contribution->members.length);
    data->data = reader_rest(&reader, &data->length);
    if (!reader_finished(&reader) || data->length == 0)
        return -1;
    contribution->has_failed = data->data[--data->length];
    return 0;
}

static void fence_deliver(struct fence *fence, struct message *release)
{
    struct contribution whole = {0};

    contribution_unpack(&whole, release);
    fence_finish(fence, &(struct fence_outcome){
                            whole.has_failed ? FENCE_FAILED : FENCE_COMPLETE,
                            whole.data.data, whole.data.length, release});
}

static void fence_release(struct fence *fence, struct message *release)
{
    struct mesh *mesh = fence->fences->mesh;

    for (int i = 0; i < fence->source_count; i++) {
        if (fence->sources[i].slot != mesh_slot(mesh))
            mesh_send(mesh, fence->sources[i].slot, message_ref(release));
    }
    if (fence_source(fence, mesh_slot(mesh)) && !fence->callback)
        fence->unclaimed = message_ref(release);
    else
        fence_deliver(fence, release);
}

/* Make room for as much data from each source as the first has brought, and for
 * the failure flag.  That usually saves copying the data as it grows. */
static void fence_reserve(const struct fence *fence, size_t length)
{
    enum { GUESS_MAX = 2 << 20 };
    size_t guess = length * (size_t)fence->source_count;

    if (guess < GUESS_MAX)
        buf_reserve(&fence->gathered->body, guess + 1);
}

static void fence_add(struct fence *fence, struct source *source,
                      const struct contribution *contribution)
{
    struct mesh *mesh = fence->fences->mesh;
    struct message *message = fence->gathered;

    source->has_arrived = true;
    if (fence->arrived_count == 0)
        fence_reserve(fence, contribution->data.length);
    if (contribution->has_failed ||
        message->body.length + contribution->data.length > FENCE_DATA_MAX)
        fence->has_failed = true;
    else
        buf_append(&message->body, contribution->data.data,
                   contribution->data.length);
    if (++fence->arrived_count < fence->source_count)
        return;

    fence->gathered = NULL;
    buf_append(&message->body, &(char){(char)fence->has_failed}, 1);
    if (fence->has_members_above) {
        mesh_send(mesh, mesh_parent(mesh), message);
        return;
    }
    message->kind = FENCE_RELEASE;
    fence_release(fence, message);
    message_unref(message);
}

/* Return the fence to which a contribution from SLOT belongs, creating it if
 * necessary. */
static struct fence *fences_match(struct fences *fences, int slot,
                                  const struct contribution *contribution)
{
    bool is_own = slot == mesh_slot(fences->mesh);
    struct fence *fence = NULL;

    TAILQ_FOREACH (fence, &fences->open, entry) {
        const struct source *source = fence_source(fence, slot);

        /* After a timeout, trying again resumes the same fence. */
        if (source && fence_is_named(fence, contribution->name) &&
            (is_own ? !fence->callback : !source->has_arrived))
            return fence;
    }
    return fence_create(fences, contribution);
}

/* Return ENTRY as a contribution, which points into ENTRY and BITS.  The caller
 * releases BITS. */
static struct contribution
entry_to_contribution(const struct fences *fences,
                      const struct fence_entry *entry, struct buf *bits)
{
    unsigned char *bytes =
        memset(buf_extend(bits, members_size(fences)), 0, members_size(fences));

    for (int i = 0; i < mesh_slot_count(fences->mesh); i++)
        bytes[i / CHAR_BIT] |=
            (unsigned char)(entry->members[i] << i % CHAR_BIT);
    return (struct contribution){
        .name = {buf_text(entry->name), entry->name->length},
        .members = {bits->data, bits->length},
        .has_failed = entry->has_failed,
        .data = {entry->data->data, entry->data->length},
    };
}

void fences_enter(struct fences *fences, const struct fence_entry *entry,
                  fence_f callback, void *arg)
{
    int slot = mesh_slot(fences->mesh);
    struct buf bits = {0};
    const struct contribution own = entry_to_contribution(fences, entry, &bits);
    struct fence *fence = fences_match(fences, slot, &own);
    struct source *source = fence_source(fence, slot);

    fence->callback = callback;
    fence->arg = arg;
    if (entry->timeout > 0) {
        fence->timeout = timer_create_oneshot(fences->loop, timeout_cb, fence);
        timer_start(fence->timeout, entry->timeout);
    }
    if (fence->unclaimed)
        fence_deliver(fence, fence->unclaimed);
    else if (!source->has_arrived)
        fence_add(fence, source, &own);
    buf_release(&bits);
}

void fences_leave(struct fences *fences, const void *arg)
{
    struct fence *fence = NULL;

    TAILQ_FOREACH (fence, &fences->open, entry) {
        if (fence->callback && fence->arg == arg) {
            fence_notify(fence,
                         &(struct fence_outcome){.result = FENCE_CANCELLED});
            return;
        }
    }
}

void fences_skip_slot(struct fences *fences, const struct fence_entry *entry,
                      int slot)
{
    struct buf bits = {0};
    const struct contribution fence =
        entry_to_contribution(fences, entry, &bits);
    struct message *message = contribution_begin(&fence, FENCE_SKIP);

    buf_append(&message->body, "", 1);
    mesh_send(fences->mesh, slot, message);
    buf_release(&bits);
}

static void skipped_cb(const struct fence_outcome *outcome, void *arg)
{
}

/* Enter the fence with no data, unless this slot has entered it already. */
static int fences_on_skip(struct fences *fences,
                          const struct contribution *empty)
{
    int slot = mesh_slot(fences->mesh);
    struct fence *fence = NULL;

    TAILQ_FOREACH (fence, &fences->open, entry) {
        const struct source *source = fence_source(fence, slot);

        if (source && !fence->unclaimed && fence_is_named(fence, empty->name))
            break;
    }
    fence = fence ? fence : fence_create(fences, empty);
    struct source *source = fence_source(fence, slot);
    if (source && !source->has_arrived) {
        fence->callback = skipped_cb;
        fence_add(fence, source, empty);
    }
    return source ? 0 : -1;
}

static int fences_on_gather(struct fences *fences, int child,
                            const struct contribution *contribution)
{
    struct fence *fence = fences_match(fences, child, contribution);
    struct source *source = fence_source(fence, child);

    if (!source || source->has_arrived)
        return -1;
    fence_add(fence, source, contribution);
    return 0;
}

static int fences_on_release(struct fences *fences, struct bytes name,
                             struct message *message)
{
    struct fence *fence = NULL;

    TAILQ_FOREACH (fence, &fences->open, entry) {
        if (fence->arrived_count == fence->source_count && !fence->unclaimed &&
            fence_is_named(fence, name)) {
            fence_release(fence, message);
            return 0;
        }
    }
    return -1;
}

static int receive_cb(struct message *message, void *arg)
{
    struct fences *fences = arg;
    struct contribution contribution;

    if (contribution_unpack(&contribution, message) < 0 ||
        contribution.members.length != members_size(fences))
        return -1;
    if (message->kind == FENCE_GATHER)
        return fences_on_gather(fences, message->from, &contribution);
    if (message->kind == FENCE_RELEASE)
        return fences_on_release(fences, contribution.name, message);
    return message->kind == FENCE_SKIP ? fences_on_skip(fences, &contribution)
                                       : -1;
}

struct fences *fences_create(struct event_base *loop, struct mesh *mesh)
{
    struct fences *fences = xcalloc(1, sizeof(*fences));

    fences->loop = loop;
    fences->mesh = mesh;
    TAILQ_INIT(&fences->open);
    mesh_subscribe(mesh, CHANNEL_FENCE, receive_cb, fences);
    return fences;
}

void fences_destroy(struct fences *fences)
{
    if (!fences)
        return;
    mesh_subscribe(fences->mesh, CHANNEL_FENCE, NULL, NULL);
    for (struct fence *next = TAILQ_FIRST(&fences->open); next;) {
        struct fence *fence = next;

        next = TAILQ_NEXT(fence, entry);
        fence_finish(fence, &(struct fence_outcome){.result = FENCE_CANCELLED});
    }
    free(fences);
}
