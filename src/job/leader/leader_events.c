/* Turns the slots' messages, their loss and the leader's timers into the events
 * of the leader's state machine, leader_logic.h. */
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

/* Return SLOT's name, with its ranks if WITH_RANKS is set, as far as they are
 * known.  The caller frees the result. */
static char *leader_name_slot(const struct leader *leader, int slot,
                              bool with_ranks)
{
    const struct planned_world *world =
        planner_find(leader->planner, MAIN_WORLD);
    const char *host = quorum_inventories(leader->quorum)[slot].host;

    if (with_ranks && world)
        return plan_name_slot(world->plan, slot);
    return xasprintf("slot %d%s%s", slot, host ? " on " : "", host ? host : "");
}

static void leader_post_fault(struct leader *leader,
                              enum leader_event_kind kind,
                              const struct fault *fault)
{
    leader_post(leader, (struct leader_event){.kind = kind, .fault = fault});
}

void leader_fail(struct leader *leader, const struct error *error)
{
    leader_post_fault(leader, LEADER_ON_FAULT,
                      &(struct fault){.kind = FAULT_LAUNCHER, .error = *error});
}

void leader_note_loss(struct leader *leader, int slot, const char *reason)
{
    struct fault fault = {.kind = FAULT_SLOT_LOST};
    bool *is_lost = xcalloc((size_t)leader->slot->count, sizeof(bool));
    char *name = leader_name_slot(leader, slot, true);

    for (int i = 0; i < leader->slot->count; i++)
        is_lost[i] = mesh_is_under(leader->mesh, i, slot);
    error_set_status(&fault.error, STATUS_SLOT_LOST, "%s was lost: %s", name,
                     reason);
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_SLOT_LOST,
                                              .fault = &fault,
                                              .is_lost = is_lost});
    file_sync_note_loss(leader->file_sync, is_lost);
    free(name);
    free(is_lost);
}

/* Kill the ranks that still run after a signal.  WHEN is for the message. */
static void leader_end_grace(struct leader *leader, const char *when)
{
    struct fault fault = {.kind = FAULT_LAUNCHER};
    char *name =
        leader_name_slot(leader, leader_logic_busy_slot(leader->logic), true);
    char *signal_name = text_signal_name(leader->terminated_by);

    error_set_status(&fault.error, STATUS_SIGNALLED + SIGKILL,
                     "%s was still running after %s, and was killed %s", name,
                     signal_name, when);
    leader_post_fault(leader, LEADER_ON_DEADLINE, &fault);
    free(signal_name);
    free(name);
}

/* Return what SIGNO, which SLOT has got, means if it ends the job by itself. */
static struct fault leader_fault_of_signal(const struct leader *leader,
                                           int slot, int signo)
{
    struct fault fault = {.kind = slot == 0 ? FAULT_LAUNCHER : FAULT_EVICTION};
    char *name = leader_name_slot(leader, slot, false);
    char *signal_name = text_signal_name(signo);

    if (slot == 0)
        error_set_status(&fault.error, STATUS_SIGNALLED + signo,
                         "%s got %s before the ranks started", name,
                         signal_name);
    else
        error_set_status(&fault.error, STATUS_SLOT_LOST,
                         "%s was evicted or terminated (%s), so the job is "
                         "worth running again",
                         name, signal_name);
    free(signal_name);
    free(name);
    return fault;
}

static void leader_on_signal(struct leader *leader, int slot,
                             const struct job_msg *msg)
{
    bool is_new = signal_filter_is_new(leader->signal_filter, slot, msg->signo,
                                       timer_now());
    bool is_second_interrupt =
        is_new && msg->signo == SIGINT && leader->terminated_by;

    if (!signals_is_terminating(msg->signo)) {
        if (is_new)
            leader_post(leader, (struct leader_event){.kind = LEADER_ON_SIGNAL,
                                                      .msg = msg});
        return;
    }
    const struct fault fault = leader_fault_of_signal(leader, slot, msg->signo);
    if (!leader->terminated_by)
        leader->terminated_by = msg->signo;
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_TERMINATION,
                                              .slot = slot,
                                              .fault = &fault,
                                              .msg = msg,
                                              .is_new = is_new &&
                                                        !is_second_interrupt});
    if (is_second_interrupt)
        leader_end_grace(leader, "at the second Ctrl-C");
}

static int leader_on_join(struct leader *leader, const struct message *message)
{
    int slot = message->from;
    struct join_msg join = {0};
    int rc = protocol_unpack_join(message, &join);

    if (rc == 0 && slot != 0)
        error_reword(&join.fault.error, "slot %d on %s: %s", slot,
                     join.inventory.host, join.fault.error.text);
    if (rc == 0)
        rc = quorum_add(leader->quorum, slot, &join.inventory);
    if (rc == 0 && leader_logic_state(leader->logic) == LEADER_JOIN) {
        timing_count_reads(leader->timing, join.record_reads);
        allocation_add_slot(leader->allocation, slot, &join);
        job_attrs_set_number(leader->job_attrs, JOB_ATTR_SLOTS_JOINED,
                             ++leader->joined_count);
        leader_post(leader, (struct leader_event){.kind = LEADER_ON_JOIN,
                                                  .slot = slot,
                                                  .fault = &join.fault});
    }
    join_msg_release(&join);
    return rc;
}

static int leader_on_resources(struct leader *leader,
                               const struct message *message)
{
    if (allocation_add_resources(leader->allocation, message) < 0)
        return -1;
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_RESOURCES,
                                              .slot = message->from});
    return 0;
}

static int leader_on_ready(struct leader *leader, const struct message *message)
{
    const char *host = quorum_inventories(leader->quorum)[message->from].host;
    struct ready_msg ready = {0};
    int rc = host ? protocol_unpack_ready(message, host, &ready) : -1;

    if (rc == 0 && ready.fault.kind != FAULT_NONE) {
        leader_refuse_world(leader, ready.fault.world, &ready.fault.error);
        leader_act(leader);
    } else if (rc == 0) {
        planner_add_ready(leader->planner, &ready);
        leader_post(leader, (struct leader_event){.kind = LEADER_ON_READY,
                                                  .slot = message->from,
                                                  .world = ready.fault.world});
    }
    findings_release(&ready.findings);
    return rc;
}

static int leader_on_fault(struct leader *leader, const struct message *message)
{
    struct fault fault = {0};

    if (protocol_unpack_fault(message, &fault) < 0)
        return -1;
    leader_post_fault(leader, LEADER_ON_FAULT, &fault);
    return 0;
}

static int leader_on_notice(struct leader *leader,
                            const struct message *message)
{
    enum notice_topic topic = NOTICE_SINGLETONS;
    const char *text = NULL;

    if (protocol_unpack_notice(message, &topic, &text) < 0)
        return -1;
    report_notice(leader->report, topic, text);
    /* A job whose output is incomplete has not succeeded. */
    if (topic == NOTICE_OUTPUT_DROPPED)
        leader_fail(leader,
                    &(struct error){.status = leader->has_timed_out
                                                  ? STATUS_TIMEOUT
                                                  : STATUS_LAUNCH_FAILED});
    return 0;
}

static bool leader_is_running(const struct leader *leader)
{
    enum leader_state state = leader_logic_state(leader->logic);

    return state == LEADER_RUN || state == LEADER_DIAGNOSE ||
           state == LEADER_TERMINATE;
}

static void stall_described_cb(const char *awaited, void *arg)
{
    const struct leader *leader = arg;

    if (awaited && leader_is_running(leader))
        report_stall(leader->report, STALL_SECONDS, awaited);
}

/* A job gets one notice of a stalled fence. */
static void leader_on_stalled(struct leader *leader, int world)
{
    if (!leader->stall_query && planner_find(leader->planner, world))
        leader->stall_query = hang_query_create(
            leader->rpc, leader->planner, world, stall_described_cb, leader);
}

static int leader_on_numbers(struct leader *leader,
                             const struct message *message)
{
    int slot = message->from;
    struct job_msg msg;

    if (protocol_unpack(message, &msg) < 0)
        return -1;
    if (msg.kind == JOB_NET_RESULT)
        allocation_add_net_result(leader->allocation, slot,
                                  (unsigned)msg.reached);
    else if (msg.kind == JOB_GOT_SIGNAL)
        leader_on_signal(leader, slot, &msg);
    else if (msg.kind == JOB_STALLED)
        leader_on_stalled(leader, msg.world);
    else if (msg.kind == JOB_APP_EXITED &&
             planner_note_app_exit(leader->planner, slot, &msg))
        name_server_end_app(leader->name_server, msg.world, msg.app);
    leader_logic_receive(leader->logic, slot, &msg);
    leader_act(leader);
    return 0;
}

int leader_receive(struct leader *leader, const struct message *message)
{
    switch (message->kind) {
    case JOB_JOIN:
        return leader_on_join(leader, message);
    case JOB_RESOURCES:
        return leader_on_resources(leader, message);
    case JOB_READY:
        return leader_on_ready(leader, message);
    case JOB_FAULT:
        return leader_on_fault(leader, message);
    case JOB_NOTICE:
        return leader_on_notice(leader, message);
    default:
        return leader_on_numbers(leader, message);
    }
}

static void synced_cb(int status, struct reader *reply, void *leader)
{
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_SYNCED});
}

void leader_sync_slots(struct leader *leader)
{
    rpc_gather(leader->rpc, &(struct rpc_gather_config){.slot = MESSAGE_TO_ALL,
                                                        .topic = RPC_FAULT_SYNC,
                                                        .timeout = SYNC_SECONDS,
                                                        .done = synced_cb,
                                                        .arg = leader});
}

static int slot_probed_cb(int slot, int status, struct reader *reply, void *arg)
{
    struct leader *leader = arg;

    leader->stalled_slot_count += status == SLOT_IS_STALLED;
    leader->empty_slot_count += status == SLOT_IS_EMPTY;
    return 0;
}

/* If every slot is empty, the job is about to end by itself. */
static void probed_cb(int status, struct reader *reply, void *arg)
{
    struct leader *leader = arg;
    bool is_stalled = leader->stalled_slot_count > 0 &&
                      leader->stalled_slot_count + leader->empty_slot_count ==
                          leader->slot->count;

    leader_post(leader, (struct leader_event){.kind = LEADER_ON_PROBED,
                                              .is_stalled = is_stalled});
}

/* A rank whose lookup will time out is not stuck. */
void leader_probe_slots(struct leader *leader)
{
    if (name_server_has_timed_wait(leader->name_server)) {
        leader_post(leader, (struct leader_event){.kind = LEADER_ON_PROBED});
        return;
    }
    leader->stalled_slot_count = 0;
    leader->empty_slot_count = 0;
    rpc_gather(leader->rpc,
               &(struct rpc_gather_config){.slot = MESSAGE_TO_ALL,
                                           .topic = RPC_STALL_PROBE,
                                           .timeout = PROBE_SECONDS,
                                           .replied = slot_probed_cb,
                                           .done = probed_cb,
                                           .arg = leader});
}

static void timeout_described_cb(const char *awaited, void *arg)
{
    struct leader *leader = arg;
    struct fault fault = {.kind = FAULT_LAUNCHER};

    error_set_status(
        &fault.error, STATUS_TIMEOUT, "the --timeout of %g s ran out%s%s",
        leader->config->timeout, awaited ? " while a fence waited for " : "",
        awaited ? awaited : "");
    leader_post_fault(leader, LEADER_ON_DEADLINE, &fault);
}

static void timeout_cb(void *arg)
{
    struct leader *leader = arg;

    leader->has_timed_out = true;
    if (leader_is_running(leader))
        leader->timeout_query =
            hang_query_create(leader->rpc, leader->planner, MAIN_WORLD,
                              timeout_described_cb, leader);
    else
        timeout_described_cb(NULL, leader);
}

static void grace_cb(void *leader)
{
    leader_end_grace(leader, "when --grace ran out");
}

static void settle_cb(void *leader)
{
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_SETTLE_TIMER});
}

static void probe_cb(void *leader)
{
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_PROBE_TIMER});
}

static void announce_cb(void *leader)
{
    leader_post(leader,
                (struct leader_event){.kind = LEADER_ON_ANNOUNCE_TIMER});
}

void leader_create_timers(struct leader *leader)
{
    static const timer_f callbacks[LEADER_TIMER_COUNT] = {
        [LEADER_TIMER_SETTLE] = settle_cb,     [LEADER_TIMER_PROBE] = probe_cb,
        [LEADER_TIMER_ANNOUNCE] = announce_cb, [LEADER_TIMER_GRACE] = grace_cb,
        [LEADER_TIMER_TIMEOUT] = timeout_cb,
    };

    for (int timer = 0; timer < LEADER_TIMER_COUNT; timer++)
        leader->timers[timer] =
            timer_create_oneshot(leader->loop, callbacks[timer], leader);
}
