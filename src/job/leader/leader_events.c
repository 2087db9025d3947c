/* Turns the slots' messages and their loss into the events of the state machine
 * of the job, or of the step that they concern. */
#include "job/leader/leader_private.h"

#include <stdlib.h>

#include "base/exit_status.h"

void leader_expect_eviction(struct leader *leader)
{
    leader->expects_eviction = true;
}

void leader_fail(struct leader *leader, const struct error *error)
{
    step_post_fault(leader->job, LEADER_ON_FAULT,
                    &(struct fault){.kind = FAULT_LAUNCHER, .error = *error});
}

void leader_note_loss(struct leader *leader, int slot, const char *reason)
{
    struct fault fault = {.kind = mesh_is_blocked(leader->mesh)
                                      ? FAULT_LAUNCHER
                                      : FAULT_SLOT_LOST};
    bool *is_lost = xcalloc((size_t)leader->slot->count, sizeof(bool));
    char *name = step_name_slot(leader->job, slot, true);

    for (int i = 0; i < leader->slot->count; i++)
        is_lost[i] = mesh_is_under(leader->mesh, i, slot);
    error_set_status(&fault.error, STATUS_SLOT_LOST, "%s was lost: %s", name,
                     reason);
    usage_table_explain(leader->usage_table, slot, &fault.error);
    step_post(leader->job, (struct leader_event){.kind = LEADER_ON_SLOT_LOST,
                                                 .fault = &fault,
                                                 .is_lost = is_lost});
    file_sync_note_loss(leader->file_sync, is_lost);
    free(name);
    free(is_lost);
}

struct step *leader_find_step(const struct leader *leader, int number)
{
    struct step *step = TAILQ_FIRST(&leader->steps);

    while (step && step->number != number)
        step = TAILQ_NEXT(step, entry);
    return step && !step->is_frozen ? step : NULL;
}

/* Return the step that a message about WORLD is for, or NULL if that has ended.
 * Without a script, even a world that has ended is the job's. */
static struct step *leader_step_of(const struct leader *leader, int world)
{
    const struct planned_world *planned = planner_find(leader->planner, world);

    if (world == MAIN_WORLD || !leader->config->job.has_script)
        return leader->job;
    return planned ? leader_find_step(leader, planned->step) : NULL;
}

/* The job's signal reaches every rank, so its steps only take note of it. */
static void leader_on_signal(struct leader *leader, int slot,
                             const struct job_msg *msg)
{
    bool is_new = signal_filter_is_new(leader->signal_filter, slot, msg->signo,
                                       timer_now());

    if (is_new)
        step_server_note_signal(leader->step_server, msg->signo);
    step_on_signal(leader->job, slot, msg, is_new);
}

/* A slot that has counted more restarts shows that this slot 0 is a new one. */
static void leader_check_join(const struct leader *leader, int slot,
                              struct join_msg *join)
{
    struct error *error = &join->fault.error;

    if (join->restart > leader->config->attempt.restart) {
        join->fault.kind = FAULT_LAUNCHER;
        error_set_status(error, STATUS_SLOT_LOST,
                         "the ranks have run under an earlier proc 0, which "
                         "was lost; " SLOT_0_IS_FINAL);
    } else if (slot != 0) {
        error_reword(error, "slot %d on %s: %s", slot, join->inventory.host,
                     error->text);
    }
}

static int leader_on_join(struct leader *leader, const struct message *message)
{
    int slot = message->from;
    struct join_msg join = {0};
    int rc = protocol_unpack_join(message, &join);

    if (rc == 0) {
        leader_check_join(leader, slot, &join);
        rc = quorum_add(leader->quorum, slot, &join.inventory);
    }
    if (rc == 0 && leader_logic_state(leader->job->logic) == LEADER_JOIN) {
        timing_count_reads(leader->timing, join.record_reads);
        file_sync_note_join(leader->file_sync, join.has_checkpoint);
        allocation_add_slot(leader->allocation, slot, &join);
        job_attrs_set_number(leader->job_attrs, JOB_ATTR_SLOTS_JOINED,
                             ++leader->joined_count);
        step_post(leader->job, (struct leader_event){.kind = LEADER_ON_JOIN,
                                                     .slot = slot,
                                                     .fault = &join.fault});
    }
    join_msg_release(&join);
    return rc;
}

static void deferred_join_cb(struct message *join, void *leader)
{
    if (leader_on_join(leader, join) < 0)
        leader_note_loss(leader, join->from, "it sent a malformed message");
}

static int leader_on_addresses(struct leader *leader,
                               const struct message *message)
{
    if (allocation_add_addresses(leader->allocation, message) < 0)
        return -1;
    step_post(leader->job, (struct leader_event){.kind = LEADER_ON_ADDRESSES,
                                                 .slot = message->from});
    return 0;
}

static int leader_on_resources(struct leader *leader,
                               const struct message *message)
{
    if (allocation_add_resources(leader->allocation, message) < 0)
        return -1;
    step_post(leader->job, (struct leader_event){.kind = LEADER_ON_RESOURCES,
                                                 .slot = message->from});
    return 0;
}

static int leader_on_ready(struct leader *leader, const struct message *message)
{
    const char *host = quorum_inventories(leader->quorum)[message->from].host;
    struct ready_msg ready = {0};
    int rc = host ? protocol_unpack_ready(message, host, &ready) : -1;
    struct step *step =
        rc == 0 ? leader_step_of(leader, ready.fault.world) : NULL;

    if (step && ready.fault.kind != FAULT_NONE) {
        step_refuse_world(step, ready.fault.world, &ready.fault.error);
        step_act(step);
    } else if (step) {
        planner_add_ready(leader->planner, &ready);
        step_post(step, (struct leader_event){.kind = LEADER_ON_READY,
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
    fault_note_sender(&fault, message->from);
    struct step *step = leader_step_of(leader, fault.world);
    if (step)
        step_post_fault(step, LEADER_ON_FAULT, &fault);
    return 0;
}

static int leader_on_notice(struct leader *leader,
                            const struct message *message)
{
    enum notice_topic topic = NOTICE_SINGLETONS;
    const char *text = NULL;

    if (protocol_unpack_notice(message, &topic, &text) < 0)
        return -1;
    report_notice(leader->job->report, topic, text);
    /* A job whose output is incomplete has not succeeded. */
    if (topic == NOTICE_OUTPUT_DROPPED)
        leader_fail(leader,
                    &(struct error){.status = leader->job->has_timed_out
                                                  ? STATUS_TIMEOUT
                                                  : STATUS_LAUNCH_FAILED});
    return 0;
}

static int leader_on_usage(struct leader *leader, const struct message *message)
{
    struct job_msg msg;

    if (protocol_unpack(message, &msg) < 0)
        return -1;
    if (msg.usage.peak > usage_table_peak(leader->usage_table))
        job_attrs_set_number(leader->job_attrs, JOB_ATTR_PEAK_MEMORY,
                             msg.usage.peak);
    if (leader->config->job.usage && leader->config->job.verbose &&
        !msg.usage.is_final)
        report_memory(leader->job->report, message->from, msg.usage.peak);
    usage_table_put(leader->usage_table, message->from, &msg.usage);
    return 0;
}

static int leader_on_numbers(struct leader *leader,
                             const struct message *message)
{
    int slot = message->from;
    struct job_msg msg;

    if (protocol_unpack(message, &msg) < 0)
        return -1;
    struct step *step = msg.kind == JOB_CLEANED_UP
                            ? leader_find_step(leader, msg.step)
                            : leader_step_of(leader, msg.world);
    if (!step)
        return 0;
    if (msg.kind == JOB_GOT_SIGNAL)
        leader_on_signal(leader, slot, &msg);
    else if (msg.kind == JOB_STALLED)
        step_on_stalled(step, msg.world);
    else if (msg.kind == JOB_APP_EXITED &&
             planner_note_app_exit(leader->planner, slot, &msg))
        name_server_end_app(leader->name_server, msg.world, msg.app);
    else if (msg.kind == JOB_RANKS_EXITED &&
             planner_note_exit(leader->planner, slot, msg.world))
        leader_note_free_cpus(leader);
    leader_logic_receive(step->logic, slot, &msg);
    step_act(step);
    return 0;
}

int leader_receive(struct leader *leader, struct message *message)
{
    switch (message->kind) {
    case JOB_JOIN:
        return quorum_defer(leader->quorum, message, deferred_join_cb)
                   ? 0
                   : leader_on_join(leader, message);
    case JOB_ADDRESSES:
        return leader_on_addresses(leader, message);
    case JOB_RESOURCES:
        return leader_on_resources(leader, message);
    case JOB_READY:
        return leader_on_ready(leader, message);
    case JOB_FAULT:
        return leader_on_fault(leader, message);
    case JOB_NOTICE:
        return leader_on_notice(leader, message);
    case JOB_USAGE:
        return leader_on_usage(leader, message);
    case JOB_OUTPUT:
    case JOB_INPUT_WANTED:
        return step_server_receive(leader->step_server, message);
    default:
        return leader_on_numbers(leader, message);
    }
}

int leader_spawn_cb(struct rpc_id id, struct reader *request, void *arg)
{
    const struct leader *leader = arg;
    struct spawn_request spawn = {0};

    spawn_request_unpack(&spawn, request);
    const struct planned_world *parent =
        planner_find(leader->planner, spawn.parent_world);
    const struct step *step = leader_step_of(leader, spawn.parent_world);
    if (reader_finished(request) && parent && step && step->spawn_queue &&
        spawn.parent_rank < parent->plan->rank_count) {
        spawn_queue_put(step->spawn_queue, id, spawn);
        return 0;
    }
    spawn_request_release(&spawn);
    if (!reader_finished(request))
        return -1;
    rpc_reply(leader->rpc, id, STATUS_LAUNCH_FAILED, NULL);
    return 0;
}
