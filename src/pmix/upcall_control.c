/* The upcall for PMIx_Job_control, with which a rank signals, pauses, resumes
 * or kills other ranks. */
#include <signal.h>

#include "pmix/info.h"
#include "pmix/server_private.h"
#include "world/proc_control.h"

struct control_call {
    pmix_proc_t *targets;
    size_t target_count;
    struct signal_request request;
    int outstanding;
    pmix_status_t status;
    pmix_info_cbfunc_t callback;
    void *arg;
};

static void call_count_down(struct control_call *call)
{
    if (--call->outstanding > 0)
        return;
    reply_infolist(call->callback, call->arg, call->status, NULL);
    free(call->targets);
    free(call);
}

static void signal_reply_cb(int status, struct reader *reply, void *arg)
{
    struct control_call *call = arg;

    if (status != 0)
        call->status = PMIX_ERR_UNREACH;
    call_count_down(call);
}

static void control_cb(void *arg)
{
    struct control_call *call = arg;
    struct proc_set proc_set = {0};

    call->outstanding = 1;
    if (call->status == PMIX_SUCCESS &&
        procs_resolve(&proc_set, call->targets, call->target_count) < 0)
        call->status = PMIX_ERR_NOT_FOUND;
    for (int i = 0; i < proc_set.count && call->status == PMIX_SUCCESS; i++) {
        for (int slot = 0; slot < proc_set.parts[i].world->plan->slot_count;
             slot++)
            call->outstanding += proc_control_signal(
                server_get()->world_table, &proc_set.parts[i], slot,
                call->request, signal_reply_cb, call);
    }
    proc_set_release(&proc_set);
    call_count_down(call);
}

static void call_apply_directive(struct control_call *call,
                                 const pmix_info_t *info)
{
    static const struct {
        const char *key;
        struct signal_request request;
    } flags[] = {
        {PMIX_JOB_CTRL_KILL, {SIGKILL, true}},
        {PMIX_JOB_CTRL_TERMINATE, {SIGTERM, true}},
        {PMIX_JOB_CTRL_PAUSE, {SIGSTOP, false}},
        {PMIX_JOB_CTRL_RESUME, {SIGCONT, false}},
    };

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (info_is(info, flags[i].key)) {
            call->request =
                info_to_bool(info) ? flags[i].request : call->request;
            return;
        }
    }
    if (info_is(info, PMIX_JOB_CTRL_SIGNAL)) {
        call->request = (struct signal_request){info_to_int(info), false};
        if (call->request.signo == 0 || call->request.signo >= NSIG)
            call->status = PMIX_ERR_BAD_PARAM;
    } else if (!info_is(info, PMIX_JOB_CTRL_ID) &&
               unsupported_info("PMIx_Job_control", info) < 0) {
        call->status = PMIX_ERR_NOT_SUPPORTED;
    }
}

/* A request without targets applies to all ranks of the requester's
 * namespace. */
static pmix_status_t upcall_control(const pmix_proc_t *requester,
                                    const pmix_proc_t targets[],
                                    size_t target_count,
                                    const pmix_info_t info[], size_t info_count,
                                    pmix_info_cbfunc_t callback, void *arg)
{
    struct control_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct control_call){.target_count = target_count ? target_count : 1,
                              .callback = callback,
                              .arg = arg};
    call->targets =
        procs_copy(target_count ? targets : requester, call->target_count);
    if (target_count == 0)
        call->targets[0].rank = PMIX_RANK_WILDCARD;
    for (size_t i = 0; i < info_count; i++)
        call_apply_directive(call, &info[i]);
    if (call->request.signo == 0 && call->status == PMIX_SUCCESS)
        call->status = PMIX_ERR_NOT_SUPPORTED;
    server_post(control_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_control(pmix_server_module_t *table)
{
    table->job_control = upcall_control;
}
