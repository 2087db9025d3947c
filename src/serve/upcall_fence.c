/* PMIx_Fence.  The library calls us once all of the island's members have
 * entered, with their data packed; the islands' packs, joined, are the
 * answer. */
#include <string.h>

#include "serve/upcall.h"

enum { COPY_MAX = 65536 };

struct fence_call {
    pmix_proc_t *procs;
    size_t proc_count;
    struct buf data;
    bool has_failed; /* a local member died instead of entering */
    bool is_unsupported;
    int timeout;
    pmix_modex_cbfunc_t callback;
    void *arg;

    struct world *world; /* set while it waits */
    bool *members;       /* by rank */
    struct wait wait;
};

static void holder_release_cb(void *holder)
{
    message_unref(holder);
}

static void upcall_release(void *holder)
{
    mailbox_post(server_get()->mailbox, holder_release_cb, holder);
}

/* OUTCOME may be NULL.  Much data is lent to the library, and a little copied.
 */
static void call_complete(struct fence_call *call, pmix_status_t status,
                          const struct fence_outcome *outcome)
{
    if (call->world)
        world_end_wait(call->world, &call->wait);
    if (status != PMIX_SUCCESS)
        server_deliver(call->callback, call->arg, status, NULL, 0);
    else if (outcome->length <= COPY_MAX || server_get()->is_closed)
        server_deliver(call->callback, call->arg, status, outcome->data,
                       outcome->length);
    else
        call->callback(status, outcome->data, outcome->length, call->arg,
                       upcall_release, message_ref(outcome->holder));
    buf_release(&call->data);
    free(call->members);
    free(call->procs);
    free(call);
}

static void fence_done_cb(const struct fence_outcome *outcome, void *arg)
{
    static const pmix_status_t statuses[] = {
        [FENCE_COMPLETE] = PMIX_SUCCESS,
        [FENCE_FAILED] = PMIX_ERR_PARTIAL_SUCCESS,
        [FENCE_TIMED_OUT] = PMIX_ERR_TIMEOUT,
        [FENCE_CANCELLED] = PMIX_ERR_UNREACH,
    };

    call_complete(arg, statuses[outcome->result], outcome);
}

/* Mark the members in WORLD.  -1 if one does not exist there. */
static int call_mark_members(struct fence_call *call, const struct world *world)
{
    size_t rank_count = (size_t)world->plan->rank_count;

    call->members = xcalloc(rank_count, sizeof(bool));
    for (size_t i = 0; i < call->proc_count; i++) {
        const pmix_proc_t *proc = &call->procs[i];

        if (strcmp(proc->nspace, world->name) != 0)
            return -1;
        if (proc->rank == PMIX_RANK_WILDCARD)
            memset(call->members, true, rank_count);
        else if (proc->rank < rank_count)
            call->members[proc->rank] = true;
        else
            return -1;
    }
    return 0;
}

/* The name is the same however the members were listed: the world, and the
 * ranks at which membership starts and stops. */
static void call_describe(const struct fence_call *call, struct buf *name,
                          bool *slots)
{
    const struct plan *plan = call->world->plan;

    buf_pack_string(name, "pmix");
    buf_pack_string(name, call->world->tag);
    for (int rank = 0; rank < plan->rank_count; rank++) {
        if (call->members[rank] != (rank > 0 && call->members[rank - 1]))
            buf_pack_int(name, rank);
        if (call->members[rank])
            slots[plan_server_of(plan, rank)] = true;
    }
}

static void call_enter(struct fence_call *call, const struct server *server)
{
    bool *slots = xcalloc((size_t)call->world->plan->slot_count, sizeof(bool));
    struct buf name = {0};
    struct buf data = call->data;
    const struct fence_entry entry = {&name, slots, &data, call->has_failed,
                                      call->timeout};

    call->data = (struct buf){0};
    call->wait = (struct wait){.members = call->members, .only_rank = -1};
    world_begin_wait(call->world, &call->wait);
    call_describe(call, &name, slots);
    if (slots[call->world->slot])
        fences_enter(server->config.fences, &entry, fence_done_cb, call);
    else
        call_complete(call, PMIX_ERR_BAD_PARAM, NULL);
    buf_release(&data);
    buf_release(&name);
    free(slots);
}

static void fence_cb(void *arg)
{
    struct fence_call *call = arg;
    const struct server *server = server_get();
    struct world *world = server_find_world(server, call->procs[0].nspace);

    if (call->is_unsupported) {
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL);
    } else if (!world || call_mark_members(call, world) < 0) {
        call_complete(call, PMIX_ERR_NOT_FOUND, NULL);
    } else {
        call->world = world;
        call_enter(call, server);
    }
}

/* -1 if INFO is required and we do not know it. */
static int call_take_info(struct fence_call *call, const pmix_info_t *info)
{
    if (strcmp(info->key, PMIX_TIMEOUT) == 0)
        call->timeout = info_to_seconds(info);
    else if (strcmp(info->key, PMIX_LOCAL_COLLECTIVE_STATUS) == 0)
        call->has_failed = info->value.data.status != PMIX_SUCCESS;
    else if (strcmp(info->key, PMIX_COLLECT_DATA) != 0 &&
             (info->flags & PMIX_INFO_REQD))
        return -1;
    return 0;
}

pmix_status_t upcall_fence(const pmix_proc_t procs[], size_t proc_count,
                           const pmix_info_t info[], size_t info_count,
                           char *data, size_t length,
                           pmix_modex_cbfunc_t callback, void *arg)
{
    struct fence_call *call = xcalloc(1, sizeof(*call));

    /* DATA is ours, though the library's header does not say so. */
    buf_append(&call->data, data, length);
    free(data);
    call->procs = xcalloc(proc_count, sizeof(*procs));
    memcpy(call->procs, procs, proc_count * sizeof(*procs));
    call->proc_count = proc_count;
    call->callback = callback;
    call->arg = arg;
    /* A refusal goes through the callback too: an error returned from here
     * would leave one of the callers without an answer. */
    for (size_t i = 0; i < info_count; i++)
        call->is_unsupported |= call_take_info(call, &info[i]) < 0;
    mailbox_post(server_get()->mailbox, fence_cb, call);
    return PMIX_SUCCESS;
}
