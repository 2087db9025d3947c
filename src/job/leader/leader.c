/* The leader's state machine and timers.  leader_events.c decodes the messages
 * that drive it. */
#include "job/leader/leader_private.h"

#include <stdlib.h>

#include "job/proto/rank_status.h"

/* Delay the final message, so that the dying ranks' output comes before it. */
static const double announce_delay_seconds = 1;

static void leader_enter(struct leader *leader, enum leader_state state)
{
    static const char *const timing_names[LEADER_EXIT + 1] = {
        [LEADER_JOIN] = "join",
        [LEADER_DISCOVER] = "discovery",
        [LEADER_NET_TEST] = "network test",
        [LEADER_PREPARE] = "preparation",
        [LEADER_RUN] = "run",
        [LEADER_STOP] = "cleanup",
    };

    static const char *const attr_values[LEADER_EXIT + 1] = {
        [LEADER_DISCOVER] = "preparing",
        [LEADER_RUN] = "running",
        [LEADER_STOP] = "stopping"};

    if (attr_values[state])
        job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE,
                           attr_values[state]);
    if (timing_names[leader->state])
        timing_mark(leader->timing, timing_names[leader->state]);
    leader->state = state;
    pending_reset(leader->pending, leader->is_lost);
}

/* Print the final message and send EXIT, once the output is written.  This runs
 * from the loop, so that faults caused by the last writes arrive first. */
static void step_cb(void *arg)
{
    struct leader *leader = arg;

    if (leader->state < LEADER_FLUSH || leader->state == LEADER_EXIT ||
        !leader->output.is_written(leader->output.arg))
        return;
    report_announce(leader->report);
    if (leader->state == LEADER_FLUSH ||
        !leader->output.is_written(leader->output.arg)) {
        leader->state = LEADER_REPORT;
        timer_start(leader->step, 0);
        return;
    }
    leader->state = LEADER_EXIT;
    report_to_batch_system(leader->report, leader->job_attrs);
    protocol_send_int(leader->mesh, MESSAGE_TO_ALL, JOB_EXIT,
                      report_status(leader->report));
}

void leader_note_progress(struct leader *leader)
{
    timer_ensure(leader->step, 0);
}

void leader_finish(struct leader *leader)
{
    leader_enter(leader, LEADER_FLUSH);
    quorum_close(leader->quorum);
    leader->output.flush(leader->output.arg);
    if (leader->config->timing)
        report_timing(leader->report, leader->timing, leader->mesh);
    leader_note_progress(leader);
}

void leader_end_spawning(struct leader *leader)
{
    spawn_queue_destroy(leader->spawn_queue);
    leader->spawn_queue = NULL;
}

void leader_stop(struct leader *leader, enum stop_mode mode)
{
    leader_end_spawning(leader);
    if (leader->state == LEADER_JOIN) {
        leader_finish(leader); /* no slot has started anything */
        return;
    }
    if (leader->state < LEADER_STOP || mode == STOP_KILL_NO_WAIT)
        protocol_send_int(leader->mesh, MESSAGE_TO_ALL, JOB_STOP, (int)mode);
    if (leader->state < LEADER_STOP)
        leader_enter(leader, LEADER_STOP);
    timer_ensure(leader->announce, announce_delay_seconds);
}

static void announce_cb(void *arg)
{
    const struct leader *leader = arg;

    report_announce(leader->report);
}

static void root_cause_wait_cb(void *arg)
{
    leader_stop(arg, STOP_KILL);
}

void leader_fail(struct leader *leader, const struct error *error)
{
    report_add(leader->report,
               &(struct fault){.kind = FAULT_PRIMARY, .error = *error});
    leader_stop(leader, STOP_KILL);
}

static void quorum_failed_cb(const struct error *error, void *arg)
{
    leader_fail(arg, error);
}

void leader_discover(struct leader *leader)
{
    mesh_seal(leader->mesh);
    planner_request_discovery(leader->planner,
                              quorum_inventories(leader->quorum));
    leader_enter(leader, LEADER_DISCOVER);
}

static void leader_plan(struct leader *leader)
{
    struct error error;

    leader->placement = planner_run(leader->planner, &error);
    if (!leader->placement) {
        leader_fail(leader, &error);
        return;
    }
    leader->plan = leader->placement->plan;
    job_attrs_set_number(leader->job_attrs, JOB_ATTR_RANKS,
                         leader->plan->rank_count);
    leader_enter(leader, LEADER_PREPARE);
}

static void leader_start(struct leader *leader)
{
    struct strv warnings = {0};
    struct error error;

    planner_warn(leader->planner, &warnings);
    report_plan(leader->report, leader->placement, leader->config, &warnings);
    strv_release(&warnings);
    if (report_findings(leader->report, planner_check(leader->planner),
                        leader->config, &error) < 0) {
        leader_fail(leader, &error);
        return;
    }
    if (leader->config->settings.dry_run || leader->config->settings.check) {
        leader_stop(leader, STOP_KILL);
        return;
    }
    leader_enter(leader, LEADER_RUN);
    world_monitor_start_first(leader->world_monitor, leader->placement);
    leader->spawn_queue = spawn_queue_create(
        &(struct spawn_queue_config){leader->loop, leader->mesh, leader->rpc,
                                     leader->world_monitor, leader->report});
    if (leader->config->timeout > 0)
        timer_start(leader->timeout, leader->config->timeout);
}

void leader_on_reply(struct leader *leader, int slot,
                     enum leader_state awaited_in)
{
    if (leader->state != awaited_in || !pending_remove(leader->pending, slot))
        return;
    if (leader->state == LEADER_DISCOVER &&
        planner_test_network(leader->planner)) {
        leader_enter(leader, LEADER_NET_TEST);
    } else if (leader->state <= LEADER_NET_TEST) {
        leader_plan(leader);
    } else if (leader->state == LEADER_PREPARE) {
        leader_start(leader);
    } else {
        leader_finish(leader);
    }
}

void leader_end_grace(struct leader *leader, const char *when)
{
    if (leader->state == LEADER_RUN)
        report_grace_expired(leader->report,
                             world_monitor_busy_slot(leader->world_monitor),
                             leader->plan, leader->terminated_by, when);
    leader_stop(leader, STOP_KILL_NO_WAIT);
}

static void grace_cb(void *arg)
{
    leader_end_grace(arg, "when --grace ran out");
}

static void hang_query_done_cb(const char *awaited, void *arg)
{
    struct leader *leader = arg;

    if (leader->state == LEADER_RUN && leader->has_timed_out)
        report_timeout(leader->report, leader->config->timeout, awaited);
    else if (leader->state == LEADER_RUN && awaited)
        report_stall(leader->report, STALL_SECONDS, awaited);
    if (leader->has_timed_out)
        leader_stop(leader, STOP_KILL_NO_WAIT);
}

static void timeout_cb(void *arg)
{
    struct leader *leader = arg;

    leader->has_timed_out = true;
    if (leader->state == LEADER_RUN)
        hang_query_begin(leader->hang_query, 0);
    else
        leader_stop(leader, STOP_KILL_NO_WAIT);
}

struct leader *leader_create(const struct leader_config *config,
                             struct error *error)
{
    struct event_base *loop = config->loop;
    const struct slot *slot = config->slot;
    const struct settings *settings = &config->config->settings;
    struct leader *leader = xcalloc(1, sizeof(*leader));

    *leader = (struct leader){
        .loop = loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .slot = slot,
        .config = config->config,
        .output = config->output,
        .pending = pending_create(slot->count),
        .is_lost = xcalloc((size_t)slot->count, sizeof(bool)),
        .planner = planner_create(config->mesh, slot, settings),
        .report = report_create(slot, config->output),
        .job_attrs = job_attrs_create(slot),
        .name_server = name_server_create(loop, config->rpc),
        .timing = timing_create(slot->start_time),
        .signal_filter = signal_filter_create(slot->count),

        .root_cause_wait =
            timer_create_oneshot(loop, root_cause_wait_cb, leader),
        .grace = timer_create_oneshot(loop, grace_cb, leader),
        .timeout = timer_create_oneshot(loop, timeout_cb, leader),
        .announce = timer_create_oneshot(loop, announce_cb, leader),
        .step = timer_create_oneshot(loop, step_cb, leader),
    };
    leader->world_monitor =
        world_monitor_create(leader->mesh, leader->report, leader->name_server,
                             settings->keep_going);
    leader->hang_query = hang_query_create(
        loop, leader->mesh, leader->world_monitor, hang_query_done_cb, leader);
    leader->quorum = quorum_create(loop, leader->mesh, slot, leader->config,
                                   quorum_failed_cb, leader, error);
    if (!leader->quorum) {
        leader_destroy(leader);
        return NULL;
    }
    job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE, "joining");
    timing_mark(leader->timing, "rendezvous");
    return leader;
}

void leader_destroy(struct leader *leader)
{
    if (!leader)
        return;

    timer_destroy(leader->root_cause_wait);
    timer_destroy(leader->grace);
    timer_destroy(leader->timeout);
    timer_destroy(leader->announce);
    timer_destroy(leader->step);
    spawn_queue_destroy(leader->spawn_queue);
    hang_query_destroy(leader->hang_query);
    world_monitor_destroy(leader->world_monitor);
    name_server_destroy(leader->name_server);
    planner_destroy(leader->planner);
    quorum_destroy(leader->quorum);
    job_attrs_destroy(leader->job_attrs);
    signal_filter_destroy(leader->signal_filter);
    timing_destroy(leader->timing);
    report_destroy(leader->report);
    free(leader->is_lost);

    pending_destroy(leader->pending);
    free(leader);
}
