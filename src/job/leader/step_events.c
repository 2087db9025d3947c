/* Turns a step's signals, its timers and the slots' replies into the events of
 * its state machine; see step.h. */
#include "job/leader/leader_private.h"

#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "base/text.h"
#include "job/proto/rank_status.h"

/* A slot that has not replied by then is left out of the diagnosis, or counts
 * as making progress.  The first allows for a slot's wait for a dying rank. */
enum { SYNC_SECONDS = 3, PROBE_SECONDS = 5 * STALL_PROBE_SECONDS };

enum { TIMEOUT_STACKS_MAX = 20 };

char *step_name_slot(const struct step *step, int slot, bool with_ranks)
{
    const struct planned_world *world =
        planner_find(step->leader->planner, step->number);
    const char *host = quorum_inventories(step->leader->quorum)[slot].host;

    if (with_ranks && world && !step->config.options.job.has_script)
        return plan_name_slot(world->plan, slot);
    return xasprintf("slot %d%s%s", slot, host ? " on " : "", host ? host : "");
}

/* Kill the ranks that still run after a signal.  WHEN is for the message. */
static void step_end_grace(struct step *step, const char *when)
{
    struct fault fault = {.kind = FAULT_LAUNCHER};
    char *name =
        step_name_slot(step, leader_logic_busy_slot(step->logic), true);
    char *signal_name = text_signal_name(step->terminated_by);

    error_set_status(&fault.error, STATUS_SIGNALLED + SIGKILL,
                     "%s was still running after %s, and was killed %s", name,
                     signal_name, when);
    step_post_fault(step, LEADER_ON_DEADLINE, &fault);
    free(signal_name);
    free(name);
}

static bool step_has_run(const struct step *step)
{
    return step->config.options.job.restart > 0 ||
           leader_logic_state(step->logic) >= LEADER_RUN;
}

static void step_describe_eviction(const struct step *step, int slot,
                                   const char *signal_name, struct error *error)
{
    char *name = step_name_slot(step, slot, false);

    error_set_status(error, STATUS_SLOT_LOST,
                     "%s was evicted or terminated (%s)", name, signal_name);
    free(name);
    if (slot != 0 &&
        usage_table_explain(step->leader->usage_table, slot, error))
        return;
    if (!slot_can_return(step->leader->slot))
        error_reword(error, "%s, so the job is worth running again",
                     error->text);
    else if (slot == 0 && step_has_run(step))
        error_reword(error, "%s; " SLOT_0_IS_FINAL, error->text);
}

/* Return what SIGNO, which SLOT has got, means if it ends the job by itself. */
static struct fault step_fault_of_signal(const struct step *step, int slot,
                                         int signo)
{
    bool is_eviction =
        slot != 0 || (step->number == 0 && step->leader->expects_eviction);
    struct fault fault = {.kind =
                              is_eviction ? FAULT_EVICTION : FAULT_LAUNCHER};
    char *name = step_name_slot(step, slot, false);
    char *signal_name = text_signal_name(signo);

    if (!is_eviction)
        error_set_status(&fault.error, STATUS_SIGNALLED + signo,
                         "%s got %s before the ranks started",
                         step->number ? "the step" : name, signal_name);
    else
        step_describe_eviction(step, slot, signal_name, &fault.error);
    free(signal_name);
    free(name);
    return fault;
}

void step_on_signal(struct step *step, int slot, const struct job_msg *msg,
                    bool is_new)
{
    bool is_second_interrupt =
        is_new && msg->signo == SIGINT && step->terminated_by;

    if (!signals_is_terminating(msg->signo)) {
        if (is_new)
            step_post(step, (struct leader_event){.kind = LEADER_ON_SIGNAL,
                                                  .msg = msg});
        return;
    }
    const struct fault fault = step_fault_of_signal(step, slot, msg->signo);
    if (!step->terminated_by)
        step->terminated_by = msg->signo;
    step_post(step,
              (struct leader_event){.kind = LEADER_ON_TERMINATION,
                                    .slot = slot,
                                    .fault = &fault,
                                    .msg = msg,
                                    .is_new = is_new && !is_second_interrupt});
    if (is_second_interrupt)
        step_end_grace(step, "at the second Ctrl-C");
}

bool step_is_running(const struct step *step)
{
    enum leader_state state = leader_logic_state(step->logic);

    return state == LEADER_RUN || state == LEADER_DIAGNOSE ||
           state == LEADER_TERMINATE;
}

static void stall_described_cb(const char *awaited, void *arg)
{
    const struct step *step = arg;

    if (awaited && step_is_running(step))
        report_stall(step->report, STALL_SECONDS, awaited);
}

/* A step gets one notice of a stalled fence. */
void step_on_stalled(struct step *step, int world)
{
    if (!step->stall_query && planner_find(step->leader->planner, world))
        step->stall_query =
            hang_query_create(step->leader->rpc, step->leader->planner, world,
                              stall_described_cb, step);
}

static void synced_cb(int status, struct reader *reply, void *step)
{
    step_post(step, (struct leader_event){.kind = LEADER_ON_SYNCED});
}

/* Make the call in CONFIG to every slot, about STEP. */
static void step_call_slots(struct step *step, struct rpc_gather_config config)
{
    struct buf request = {0};

    buf_pack_int(&request, step->number);
    config.slot = MESSAGE_TO_ALL;
    config.request = &request;
    config.arg = step;
    rpc_gather(step->leader->rpc, &config);
    buf_release(&request);
}

void step_sync_slots(struct step *step)
{
    step_call_slots(step, (struct rpc_gather_config){.topic = RPC_FAULT_SYNC,
                                                     .timeout = SYNC_SECONDS,
                                                     .done = synced_cb});
}

static int slot_probed_cb(int slot, int status, struct reader *reply, void *arg)
{
    struct step *step = arg;

    step->stalled_slot_count += status == SLOT_IS_STALLED;
    step->empty_slot_count += status == SLOT_IS_EMPTY;
    return 0;
}

/* If every slot is empty, the job is about to end by itself. */
static void probed_cb(int status, struct reader *reply, void *arg)
{
    struct step *step = arg;
    bool is_stalled = step->stalled_slot_count > 0 &&
                      step->stalled_slot_count + step->empty_slot_count ==
                          step->leader->slot->count;

    step_post(step, (struct leader_event){.kind = LEADER_ON_PROBED,
                                          .is_stalled = is_stalled});
}

/* A rank whose lookup will time out is not stuck. */
void step_probe_slots(struct step *step)
{
    if (name_server_has_timed_wait(step->leader->name_server)) {
        step_post(step, (struct leader_event){.kind = LEADER_ON_PROBED});
        return;
    }
    step->stalled_slot_count = 0;
    step->empty_slot_count = 0;
    step_call_slots(step, (struct rpc_gather_config){.topic = RPC_STALL_PROBE,
                                                     .timeout = PROBE_SECONDS,
                                                     .replied = slot_probed_cb,
                                                     .done = probed_cb});
}

static void timeout_described_cb(const char *awaited, void *arg)
{
    struct step *step = arg;
    struct fault fault = {.kind = FAULT_LAUNCHER};

    error_set_status(
        &fault.error, STATUS_TIMEOUT, "the --timeout of %g s ran out%s%s",
        step->config.options.timeout,
        awaited ? " while a fence waited for " : "", awaited ? awaited : "");
    step_post_fault(step, LEADER_ON_DEADLINE, &fault);
}

static void step_log_stacks(const struct step *step, const char *text)
{
    const struct leader_output *output = &step->config.output;
    struct strv lines = {0};

    output->log_msg("the stacks at the --timeout, innermost call first:",
                    output->arg);
    strv_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *line = xasprintf("  %s", lines.items[i]);

        output->log_msg(line, output->arg);
        free(line);
    }
    strv_release(&lines);
}

static void timeout_stacks_cb(const char *text, void *arg)
{
    struct step *step = arg;

    if (*text && step_is_running(step) && !step->is_frozen)
        step_log_stacks(step, text);
    if (step_is_running(step) && !step->config.options.job.has_script)
        step->timeout_query =
            hang_query_create(step->leader->rpc, step->leader->planner,
                              step->number, timeout_described_cb, step);
    else
        timeout_described_cb(NULL, step);
}

static void timeout_cb(void *arg)
{
    struct step *step = arg;

    step->has_timed_out = true;
    if (step_is_running(step))
        step->timeout_stacks =
            stack_report_create(step->leader, step->number, TIMEOUT_STACKS_MAX,
                                timeout_stacks_cb, step);
    else
        timeout_described_cb(NULL, step);
}

static void grace_cb(void *step)
{
    step_end_grace(step, "when --grace ran out");
}

static void settle_cb(void *step)
{
    step_post(step, (struct leader_event){.kind = LEADER_ON_SETTLE_TIMER});
}

static void probe_cb(void *step)
{
    step_post(step, (struct leader_event){.kind = LEADER_ON_PROBE_TIMER});
}

static void announce_cb(void *step)
{
    step_post(step, (struct leader_event){.kind = LEADER_ON_ANNOUNCE_TIMER});
}

static void kill_cb(void *step)
{
    step_post(step, (struct leader_event){.kind = LEADER_ON_KILL_TIMER});
}

void step_create_timers(struct step *step)
{
    static const timer_f callbacks[LEADER_TIMER_COUNT] = {
        [LEADER_TIMER_SETTLE] = settle_cb,     [LEADER_TIMER_PROBE] = probe_cb,
        [LEADER_TIMER_ANNOUNCE] = announce_cb, [LEADER_TIMER_GRACE] = grace_cb,
        [LEADER_TIMER_TIMEOUT] = timeout_cb,   [LEADER_TIMER_KILL] = kill_cb,
    };

    for (int timer = 0; timer < LEADER_TIMER_COUNT; timer++)
        step->timers[timer] =
            timer_create_oneshot(step->leader->loop, callbacks[timer], step);
}
