/* The leader's handlers for the agents' messages, and for the loss of a
 * slot. */
#include <signal.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "job/leader/leader_private.h"

/* How long to wait after a secondary fault for the root cause to be
 * reported. */
static const double root_cause_wait_seconds = 0.25;

static void leader_apply_action(struct leader *leader, enum fault_action action)
{
    if (action == FAULT_ACTION_STOP)
        leader_stop(leader, STOP_KILL);
    else if (action == FAULT_ACTION_STOP_SOON)
        timer_ensure(leader->root_cause_wait, root_cause_wait_seconds);
}

static void leader_on_fault(struct leader *leader, const struct fault *fault)
{
    enum fault_action action =
        world_monitor_on_fault(leader->world_monitor, fault);

    /* After a terminating signal each rank gets the whole grace period, even if
     * others fail.  Only an abort cuts it short. */
    if (!leader->terminated_by || leader->state != LEADER_RUN ||
        fault->is_abort)
        leader_apply_action(leader, action);
}

static void leader_on_ranks_exited(struct leader *leader, int world, int slot)
{
    enum fault_action action =
        world_monitor_on_ranks_exited(leader->world_monitor, world, slot);

    if (world_monitor_is_idle(leader->world_monitor))
        leader_stop(leader, STOP_NORMAL);
    else
        leader_apply_action(leader, action);
    if (leader->spawn_queue)
        spawn_queue_note_free_cpus(leader->spawn_queue);
}

static int leader_on_join(struct leader *leader, int slot,
                          struct reader *reader)
{
    struct fault config_error = fault_unpack(reader);

    timing_count_reads(leader->timing, reader_int(reader, 0, INT32_MAX));
    planner_add_join(leader->planner, slot, reader);
    if (quorum_add(leader->quorum, slot, reader) < 0)
        return -1;
    if (leader->state != LEADER_JOIN)
        return 0;
    job_attrs_set_number(leader->job_attrs, JOB_ATTR_SLOTS_JOINED,
                         ++leader->joined_count);
    if (config_error.kind != FAULT_NONE) {
        if (slot != 0)
            error_reword(&config_error.error, "slot %d on %s: %s", slot,
                         quorum_inventories(leader->quorum)[slot].host,
                         config_error.error.text);
        report_refuse(leader->report, &config_error.error);
        quorum_shorten(leader->quorum);
    }
    if (!quorum_is_complete(leader->quorum))
        return 0;
    quorum_close(leader->quorum);
    if (report_status(leader->report) != 0)
        leader_finish(leader);
    else
        leader_discover(leader);
    return 0;
}

void leader_note_loss(struct leader *leader, int slot, const char *reason)
{
    bool matters = leader->state < LEADER_STOP;

    for (int i = 0; i < leader->slot->count; i++) {
        if (!mesh_is_under(leader->mesh, i, slot))
            continue;
        leader->is_lost[i] = true;
        matters |=
            leader->state == LEADER_STOP && leader->pending->is_awaited[i];
    }
    if (!matters)
        return;
    report_loss(leader->report, slot,
                quorum_inventories(leader->quorum)[slot].host, leader->plan,
                reason);
    leader_stop(leader, STOP_KILL);
    for (int i = 0; i < leader->slot->count; i++) {
        if (leader->is_lost[i])
            leader_on_reply(leader, i, LEADER_STOP);
    }
}

static void leader_on_got_signal(struct leader *leader, int slot,
                                 struct reader *reader)
{
    int signo = reader_int(reader, 0, NSIG - 1);
    bool is_delivered = reader_bool(reader);
    bool is_new =
        signal_filter_is_new(leader->signal_filter, slot, signo, timer_now());
    bool is_second_interrupt =
        is_new && signo == SIGINT && leader->terminated_by;

    if (signals_is_terminating(signo)) {
        if (leader->state < LEADER_STOP || slot == 0)
            report_signal(leader->report, slot,
                          quorum_inventories(leader->quorum)[slot].host, signo,
                          leader->state < LEADER_RUN);
        leader->terminated_by =
            leader->terminated_by ? leader->terminated_by : signo;
        world_monitor_note_termination(leader->world_monitor);
        leader_end_spawning(leader);
        timer_ensure(leader->grace, leader->config->grace);
        if (leader->state < LEADER_RUN)
            leader_stop(leader, STOP_KILL);
    }
    if (is_second_interrupt)
        leader_end_grace(leader, "at the second Ctrl-C");
    else if (is_new && leader->state == LEADER_RUN)
        protocol_send_pair(leader->mesh, MESSAGE_TO_ALL, JOB_SIGNAL, signo,
                           is_delivered);
}

static int leader_on_notice(const struct leader *leader, struct reader *reader)
{
    enum notice_topic topic =
        (enum notice_topic)reader_int(reader, 0, NOTICE_TOPIC_COUNT - 1);
    const char *text = reader_string(reader, ERROR_TEXT_MAX);

    if (!reader_finished(reader))
        return -1;
    report_notice(leader->report, topic, text);
    /* Without all of its output the job has not succeeded. */
    if (topic == NOTICE_OUTPUT_DROPPED)
        report_add(leader->report,
                   &(struct fault){.kind = FAULT_PRIMARY,
                                   .error.status = leader->has_timed_out
                                                       ? STATUS_TIMEOUT
                                                       : STATUS_LAUNCH_FAILED});
    return 0;
}

/* Handle RESOURCES, NET_RESULT or READY. */
static int leader_on_setup_reply(struct leader *leader,
                                 const struct message *message)
{
    struct reader reader = message_reader(message);
    enum leader_state awaited_in = LEADER_DISCOVER;

    if (message->kind == JOB_NET_RESULT) {
        planner_add_net_result(leader->planner, message->from, &reader);
        awaited_in = LEADER_NET_TEST;
    } else if (message->kind == JOB_READY) {
        planner_add_ready(leader->planner, message->from, &reader);
        awaited_in = LEADER_PREPARE;
    } else if (planner_add_resources(leader->planner, message->from, &reader) <
               0) {
        return -1;
    }
    if (!reader_finished(&reader))
        return -1;
    leader_on_reply(leader, message->from, awaited_in);
    return 0;
}

/* Handle CONNECTED, APP_EXITED, RANKS_EXITED, BLOCKED or STALLED. */
static int leader_on_world_event(struct leader *leader,
                                 const struct message *message)
{
    struct reader reader = message_reader(message);
    int world = reader_int(&reader, 0, INT32_MAX);
    int app =
        message->kind == JOB_APP_EXITED ? reader_int(&reader, 0, INT32_MAX) : 0;

    if (!reader_finished(&reader))
        return -1;
    if (leader->state != LEADER_RUN)
        return 0;
    if (message->kind == JOB_CONNECTED) {
        world_monitor_on_connected(leader->world_monitor, world);
    } else if (message->kind == JOB_APP_EXITED) {
        world_monitor_on_app_exited(leader->world_monitor, world, app,
                                    message->from);
    } else if (message->kind == JOB_RANKS_EXITED) {
        leader_on_ranks_exited(leader, world, message->from);
    } else if (message->kind == JOB_BLOCKED) {
        leader_apply_action(
            leader, world_monitor_on_blocked(leader->world_monitor, world));
    } else if (!leader->has_stalled) {
        leader->has_stalled = true;
        hang_query_begin(leader->hang_query, world);
    }
    return 0;
}

int leader_receive(struct leader *leader, const struct message *message)
{
    struct reader reader = message_reader(message);
    struct fault fault;

    switch (message->kind) {
    case JOB_JOIN:
        return leader_on_join(leader, message->from, &reader);
    case JOB_RESOURCES:
    case JOB_NET_RESULT:
    case JOB_READY:
        return leader_on_setup_reply(leader, message);
    case JOB_CONNECTED:
    case JOB_APP_EXITED:
    case JOB_RANKS_EXITED:
    case JOB_BLOCKED:
    case JOB_STALLED:
        return leader_on_world_event(leader, message);
    case JOB_WORLD_READY:
        fault = fault_unpack(&reader);
        if (!reader.failed && leader->spawn_queue)
            spawn_queue_on_world_ready(leader->spawn_queue, message->from,
                                       &fault);
        break;
    case JOB_CLEANED_UP:
        leader_on_reply(leader, message->from, LEADER_STOP);
        break;
    case JOB_FAULT:
        fault = fault_unpack(&reader);
        if (!reader.failed)
            leader_on_fault(leader, &fault);
        break;

    case JOB_GOT_SIGNAL:
        leader_on_got_signal(leader, message->from, &reader);
        break;
    case JOB_NOTICE:
        return leader_on_notice(leader, &reader);
    case JOB_STATUS_REPLY:
        return hang_query_add(leader->hang_query, message->from, &reader);
    default:
        return -1;
    }
    return reader_finished(&reader) ? 0 : -1;
}
