/* A rank connects, finalizes or aborts. */
#include "serve/upcall.h"

enum { ABORT_TEXT_MAX = 512 };

struct state_call {
    struct world *world;
    int rank;
    enum client_state state;
};

struct abort_call {
    struct world *world;
    int rank;
    int code;
    char *text;
};

static void state_cb(void *arg)
{
    struct state_call *call = arg;

    call->world->has_pmix_client = true;
    world_set_state(call->world, call->rank, call->state);
    free(call);
}

/* The news is posted before the rank hears back, and so before it can exit. */
static pmix_status_t state_post(const pmix_proc_t *proc, struct world *world,
                                enum client_state state)
{
    if (world) {
        struct state_call *call = xcalloc(1, sizeof(*call));

        *call = (struct state_call){world, (int)proc->rank, state};
        mailbox_post(server_get()->mailbox, state_cb, call);
    }
    return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t upcall_connected(const pmix_proc_t *proc, void *world,
                               pmix_op_cbfunc_t callback, void *arg)
{
    return state_post(proc, world, CLIENT_ACTIVE);
}

pmix_status_t upcall_finalized(const pmix_proc_t *proc, void *world,
                               pmix_op_cbfunc_t callback, void *arg)
{
    return state_post(proc, world, CLIENT_FINALIZED);
}

static void abort_cb(void *arg)
{
    struct abort_call *call = arg;

    call->world->ops->aborted(call->rank, call->code, call->text,
                              call->world->arg);
    free(call->text);
    free(call);
}

/* Whoever the victims are, the job ends; the standard allows that.  The rank
 * gets no answer.  It dies with the others, who thus never see it vanish and
 * add errors of their own. */
pmix_status_t upcall_abort(const pmix_proc_t *proc, void *world, int code,
                           const char text[], pmix_proc_t victims[],
                           size_t victim_count, pmix_op_cbfunc_t callback,
                           void *arg)
{
    if (!world)
        return PMIX_ERR_NOT_SUPPORTED;
    struct abort_call *call = xcalloc(1, sizeof(*call));
    *call = (struct abort_call){
        .world = world,
        .rank = (int)proc->rank,
        .code = code,
        .text = xstrndup(text ? text : "", ABORT_TEXT_MAX),
    };
    mailbox_post(server_get()->mailbox, abort_cb, call);
    return PMIX_SUCCESS;
}
