/* The upcalls for PMIx_Fence, PMIx_Connect and PMIx_Disconnect.  The last two
 * are fences without data, because every server already knows every namespace.
 *
 * OpenPMIx makes the upcall once all local members have entered, and passes
 * their packed data.  The result is the concatenation of all servers' data. */
#include "pmix/info.h"
#include "pmix/release.h"
#include "pmix/server_private.h"

struct fence_call {
    const char *name;
    pmix_proc_t *procs;
    size_t proc_count;
    struct buf data; /* OpenPMIx's allocation, with no NUL at its end */
    bool has_failed; /* a local member died instead of entering */
    bool is_unsupported;
    bool is_connect;
    double timeout;
    /* Exactly one of the two callbacks is set. */
    pmix_modex_cbfunc_t data_callback;
    pmix_op_cbfunc_t status_callback;
    void *arg;

    struct proc_set proc_set;
    struct world *world; /* set while waiting in a single-world fence */
    struct wait wait;
};

static void upcall_release(void *holder)
{
    message_unref(holder);
}

static int call_count_local_members(const struct fence_call *call)
{
    int count = 0;

    for (int i = 0; i < call->proc_set.count; i++) {
        const struct proc_set_part *part = &call->proc_set.parts[i];

        for (int rank = 0; rank < part->world->plan->rank_count; rank++)
            count += part->ranks[rank] && world_serves(part->world, rank);
    }
    return count;
}

/* From release 4.2.3, OpenPMIx passes a fence's error to the first local member
 * only, and success to the others.  They would not know that they have left the
 * fence early. */
static void call_report_hidden_error(const struct fence_call *call,
                                     pmix_status_t status)
{
    if (!call->data_callback || release_of_server() < RELEASE(4, 2, 3) ||
        (status != PMIX_ERR_TIMEOUT && status != PMIX_ERR_NOT_SUPPORTED) ||
        call_count_local_members(call) < 2)
        return;
    server_warn_once(WARNING_FENCE_ERROR,
                     "a fence failed with %s, but OpenPMIx tells only one rank "
                     "of each node so; the others continue as if it had "
                     "completed",
                     PMIx_Error_string(status));
}

/* Complete the upcall and free CALL.  OUTCOME may be NULL if STATUS is an
 * error.  OpenPMIx borrows the data. */
static void call_complete(struct fence_call *call, pmix_status_t status,
                          const struct fence_outcome *outcome)
{
    if (call->world)
        world_end_wait(call->world, &call->wait);
    call_report_hidden_error(call, status);
    if (call->status_callback)
        reply_status(call->status_callback, call->arg, status);
    else if (status != PMIX_SUCCESS || outcome->length == 0 ||
             server_get()->is_closed)
        reply_data(call->data_callback, call->arg, status, NULL, 0);
    else
        call->data_callback(status, outcome->data, outcome->length, call->arg,
                            upcall_release, message_ref(outcome->holder));
    buf_release(&call->data);
    proc_set_release(&call->proc_set);
    free(call->procs);
    free(call);
}

pmix_status_t fence_result_to_status(enum fence_result result)
{
    static const pmix_status_t statuses[] = {
        [FENCE_COMPLETE] = PMIX_SUCCESS,
        [FENCE_FAILED] = PMIX_ERR_PARTIAL_SUCCESS,
        [FENCE_TIMED_OUT] = PMIX_ERR_TIMEOUT,
        [FENCE_CANCELLED] = PMIX_ERR_UNREACH,
    };

    return statuses[result];
}

double timeout_ahead_of_library(double seconds)
{
    static const double margin_seconds = 0.25;

    return seconds > margin_seconds ? seconds - margin_seconds : seconds;
}

static void fence_done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct fence_call *call = arg;

    for (int i = 0; i < call->proc_set.count && call->is_connect &&
                    outcome->result == FENCE_COMPLETE;
         i++)
        call->proc_set.parts[i].world->ops->connected(
            call->proc_set.parts[i].world->arg);
    call_complete(call, fence_result_to_status(outcome->result), outcome);
}

static void call_enter(struct fence_call *call)
{
    struct buf data = call->data;

    call->data = (struct buf){0};
    if (call->proc_set.count == 1) {
        call->world = call->proc_set.parts[0].world;
        call->wait = (struct wait){.members = call->proc_set.parts[0].ranks,
                                   .only_rank = -1};
        world_begin_wait(call->world, &call->wait);
    } else {
        /* OpenPMIx before 6 gives the data of several namespaces to the wrong
         * ranks, so send none.  PMIx_Get retrieves it on demand by direct
         * modex. */
        buf_release(&data);
    }
    collective_enter(server_get()->world_table,
                     &(struct collective_entry){.kind = call->name,
                                                .proc_set = &call->proc_set,
                                                .data = &data,
                                                .has_failed = call->has_failed,
                                                .timeout = call->timeout},
                     fence_done_cb, call);
    buf_release(&data);
}

static void fence_cb(void *arg)
{
    struct fence_call *call = arg;

    if (procs_resolve(&call->proc_set, call->procs, call->proc_count) < 0)
        call_complete(call, PMIX_ERR_NOT_FOUND, NULL);
    else if (call->is_unsupported)
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL);
    else
        call_enter(call);
}

/* Even an unsupported request is accepted, and fails through the callback.  The
 * event loop can then tell whether OpenPMIx will hide the error from a rank. */
static struct fence_call *
call_create(const char *name, const pmix_proc_t procs[], size_t proc_count,
            const pmix_info_t info[], size_t info_count, void *arg)
{
    struct fence_call *call = xcalloc(1, sizeof(*call));

    *call = (struct fence_call){.name = name,
                                .procs = procs_copy(procs, proc_count),
                                .proc_count = proc_count,
                                .arg = arg};
    for (size_t i = 0; i < info_count; i++) {
        if (info_is(&info[i], PMIX_TIMEOUT))
            call->timeout = info_to_int(&info[i]);
        else if (info_is(&info[i], PMIX_LOCAL_COLLECTIVE_STATUS))
            call->has_failed = info[i].value.data.status != PMIX_SUCCESS;
        else if (!info_is(&info[i], PMIX_COLLECT_DATA))
            call->is_unsupported |= unsupported_info(name, &info[i]) < 0;
    }
    return call;
}

static pmix_status_t upcall_fence(const pmix_proc_t procs[], size_t proc_count,
                                  const pmix_info_t info[], size_t info_count,
                                  char *data, size_t length,
                                  pmix_modex_cbfunc_t callback, void *arg)
{
    struct fence_call *call =
        call_create("PMIx_Fence", procs, proc_count, info, info_count, arg);

    /* The upcall owns DATA, although OpenPMIx's header does not document
     * that. */
    call->data = (struct buf){data, length, length};
    call->data_callback = callback;
    server_post(fence_cb, call);
    return PMIX_SUCCESS;
}

static pmix_status_t upcall_connect(const pmix_proc_t procs[],
                                    size_t proc_count, const pmix_info_t info[],
                                    size_t info_count,
                                    pmix_op_cbfunc_t callback, void *arg)
{
    struct fence_call *call =
        call_create("PMIx_Connect", procs, proc_count, info, info_count, arg);

    call->is_connect = true;
    call->timeout = timeout_ahead_of_library(call->timeout);
    call->status_callback = callback;
    server_post(fence_cb, call);
    return PMIX_SUCCESS;
}

static pmix_status_t upcall_disconnect(const pmix_proc_t procs[],
                                       size_t proc_count,
                                       const pmix_info_t info[],
                                       size_t info_count,
                                       pmix_op_cbfunc_t callback, void *arg)
{
    struct fence_call *call = call_create("PMIx_Disconnect", procs, proc_count,
                                          info, info_count, arg);

    call->status_callback = callback;
    server_post(fence_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_fence(pmix_server_module_t *table)
{
    table->fence_nb = upcall_fence;
    table->connect = upcall_connect;
    table->disconnect = upcall_disconnect;
}
