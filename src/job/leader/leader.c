/* Performs the actions of the leader's state machine, leader_logic.h. */
#include "job/leader/leader_private.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

void leader_note(struct leader *leader, struct leader_event event)
{
    leader_logic_post(leader->logic, &event);
}

void leader_refuse_world(struct leader *leader, int world,
                         const struct error *error)
{
    leader->refusal = *error;
    leader_note(leader, (struct leader_event){
                            .kind = LEADER_ON_WORLD_FAILED,
                            .world = world,
                            .fault = &(struct fault){.kind = FAULT_LAUNCHER,
                                                     .error = *error}});
}

static void world_planned_cb(int world, bool is_awaited, void *leader)
{
    leader_post(leader, (struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                              .world = world,
                                              .is_awaited = is_awaited});
}

static void leader_plan_main_world(struct leader *leader)
{
    struct error error;

    if (planner_plan(leader->planner,
                     &(struct world_request){.options = &leader->config->world},
                     &error) < 0) {
        leader_refuse_world(leader, MAIN_WORLD, &error);
        return;
    }
    job_attrs_set_number(
        leader->job_attrs, JOB_ATTR_RANKS,
        planner_find(leader->planner, MAIN_WORLD)->plan->rank_count);
    leader_note(leader, (struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                              .world = MAIN_WORLD});
}

static void leader_report_plan(const struct leader *leader)
{
    const struct placement *placement =
        planner_find(leader->planner, MAIN_WORLD)->placement;
    struct strv warnings = {0};

    allocation_warn(leader->allocation, placement, &warnings);
    report_plan(leader->report, placement, leader->config, &warnings);
    strv_release(&warnings);
}

static void leader_check_world(struct leader *leader, int world)
{
    struct error error;

    if (world == MAIN_WORLD)
        leader_report_plan(leader);
    if (report_findings(leader->report, planner_check(leader->planner, world),
                        leader->config, &error) < 0)
        leader_refuse_world(leader, world, &error);
    else
        leader_note(leader,
                    (struct leader_event){.kind = LEADER_ON_WORLD_CHECKED,
                                          .world = world});
}

static void leader_note_start(struct leader *leader, int world)
{
    if (world != MAIN_WORLD)
        spawn_queue_note_started(leader->spawn_queue);
    else
        leader->spawn_queue = spawn_queue_create(&(struct spawn_queue_config){
            leader->loop, leader->rpc, leader->planner, leader->report,
            &leader->config->world, world_planned_cb, leader});
}

/* The main world's plan stays, since messages name a slot by its ranks there.
 */
static void leader_note_end(struct leader *leader, int world, int status)
{
    const struct plan *plan = planner_find(leader->planner, world)->plan;

    if (leader->config->job.trace)
        log_msg("leader: world %d has ended with status %d", world, status);
    for (int app = 0; app < plan->app_count; app++)
        name_server_end_app(leader->name_server, world, app);
    if (world != MAIN_WORLD)
        planner_remove(leader->planner, world);
}

static void leader_publish_result(const struct leader *leader)
{
    if (leader_logic_is_checkpoint(leader->logic))
        return;
    const struct fault result = leader_logic_result(leader->logic);
    char *text = error_describe(&result.error);

    job_attrs_set_text(leader->job_attrs, JOB_ATTR_FAILURE, text);
    job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE,
                       result.error.status ? "failed" : "done");
    free(text);
}

/* --timing counts DIAGNOSE and TERMINATE as part of the run. */
static void leader_mark_phase(const struct leader *leader,
                              enum leader_state from, enum leader_state to)
{
    static const char *const phases[LEADER_STATE_COUNT] = {
        [LEADER_JOIN] = "join",
        [LEADER_DISCOVER] = "discovery",
        [LEADER_NET_TEST] = "network test",
        [LEADER_STAGE_IN] = "stage-in",
        [LEADER_PREPARE] = "preparation",
        [LEADER_RUN] = "run",
        [LEADER_DIAGNOSE] = "run",
        [LEADER_TERMINATE] = "run",
        [LEADER_STOP] = "cleanup",
        [LEADER_STAGE_OUT] = "stage-out",
    };
    static const char *const attributes[LEADER_STATE_COUNT] = {
        [LEADER_DISCOVER] = "preparing",
        [LEADER_RUN] = "running",
        [LEADER_STOP] = "stopping",
    };
    bool is_skipped =
        from == LEADER_NET_TEST
            ? !net_select_has_tested(leader->allocation->net_select)
            : (from == LEADER_STAGE_IN || from == LEADER_STAGE_OUT) &&
                  !leader->is_staging;

    if (attributes[to])
        job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE, attributes[to]);
    if (phases[from] && !is_skipped &&
        !(phases[to] && strcmp(phases[from], phases[to]) == 0))
        timing_mark(leader->timing, phases[from]);
}

static void leader_change_state(struct leader *leader,
                                const struct leader_action *action)
{
    if (leader->config->job.trace)
        log_msg("leader: %s", action->text);
    leader_mark_phase(leader, action->from, action->to);
    if (leader->is_staging)
        file_sync_cancel(leader->file_sync);
    leader->is_staging = false;
    if (action->from == LEADER_JOIN) {
        const struct fault result = leader_logic_result(leader->logic);

        quorum_close(leader->quorum, &result.error);
    }
    if (action->to == LEADER_TERMINATE || action->to == LEADER_STOP) {
        spawn_queue_destroy(leader->spawn_queue);
        leader->spawn_queue = NULL;
    } else if (action->to == LEADER_FLUSH) {
        leader->output.flush(leader->output.arg);
        if (leader->config->timing)
            report_timing(leader->report, leader->timing, leader->mesh);
    } else if (action->to == LEADER_EXIT) {
        leader_publish_result(leader);
    }
}

static void leader_perform_for_world(struct leader *leader,
                                     const struct leader_action *action)
{
    switch (action->kind) {
    case LEADER_DO_STAGE_IN:
        leader_stage_in(leader);
        break;
    case LEADER_DO_STAGE_OUT:
        leader_stage_out(leader, action->is_checkpoint);
        break;
    case LEADER_DO_PLAN_MAIN_WORLD:
        leader_plan_main_world(leader);
        break;
    case LEADER_DO_CHECK_WORLD:
        leader_check_world(leader, action->world);
        break;
    case LEADER_DO_WORLD_STARTED:
        leader_note_start(leader, action->world);
        break;
    case LEADER_DO_WORLD_REFUSED:
        planner_remove(leader->planner, action->world);
        spawn_queue_refuse(leader->spawn_queue, &leader->refusal);
        break;
    case LEADER_DO_WORLD_ENDED:
        leader_note_end(leader, action->world, action->status);
        break;
    case LEADER_DO_CPUS_FREED:
        if (leader->spawn_queue)
            spawn_queue_note_free_cpus(leader->spawn_queue);
        break;
    default:
        break;
    }
}

static void leader_perform(struct leader *leader,
                           const struct leader_action *action)
{
    switch (action->kind) {
    case LEADER_DO_CHANGE_STATE:
        leader_change_state(leader, action);
        break;
    case LEADER_DO_BROADCAST:
        mesh_send(leader->mesh, MESSAGE_TO_ALL, protocol_pack(&action->msg));
        break;
    case LEADER_DO_START_TIMER:
        timer_ensure(leader->timers[action->timer], action->seconds);
        break;
    case LEADER_DO_LOG:
        leader->output.log_msg(action->text, leader->output.arg);
        break;
    case LEADER_DO_SHORTEN_JOIN:
        quorum_shorten(leader->quorum);
        break;
    case LEADER_DO_DISCOVER:
        mesh_seal(leader->mesh);
        allocation_discover(leader->allocation,
                            quorum_inventories(leader->quorum),
                            &leader->config->world);
        break;
    case LEADER_DO_TEST_NETWORK:
        if (!allocation_test_network(leader->allocation))
            leader_note(leader,
                        (struct leader_event){.kind = LEADER_ON_NET_UNTESTED});
        break;
    case LEADER_DO_SYNC_SLOTS:
        leader_sync_slots(leader);
        break;
    case LEADER_DO_PROBE_SLOTS:
        leader_probe_slots(leader);
        break;
    case LEADER_DO_AWAIT_OUTPUT:
        leader_note_progress(leader);
        break;
    default:
        leader_perform_for_world(leader, action);
        break;
    }
}

/* An action may post an event, whose actions then join the end of the queue. */
void leader_act(struct leader *leader)
{
    struct leader_action action;

    if (leader->is_acting)
        return;
    leader->is_acting = true;
    while (leader_logic_next_action(leader->logic, &action)) {
        leader_perform(leader, &action);
        free(action.text);
    }
    leader->is_acting = false;
}

void leader_post(struct leader *leader, struct leader_event event)
{
    leader_note(leader, event);
    leader_act(leader);
}

/* This runs from the loop, so that the faults of the last writes come first. */
static void output_poll_cb(void *arg)
{
    struct leader *leader = arg;

    if (leader->output.is_written(leader->output.arg))
        leader_post(leader,
                    (struct leader_event){.kind = LEADER_ON_OUTPUT_WRITTEN});
}

void leader_note_progress(struct leader *leader)
{
    timer_ensure(leader->output_poll, 0);
}

static void quorum_failed_cb(const struct error *error, void *leader)
{
    leader_fail(leader, error);
}

struct leader *leader_create(const struct leader_config *config,
                             struct error *error)
{
    const struct slot *slot = config->slot;
    const struct config *options = config->config;
    struct leader *leader = xcalloc(1, sizeof(*leader));

    *leader = (struct leader){
        .loop = config->loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .file_sync = config->file_sync,
        .slot = slot,
        .config = options,
        .output = config->output,
        .logic = leader_logic_create(&(struct leader_logic_config){
            slot->count, options->world.keep_going,
            !options->job.dry_run && !options->job.check, options->grace,
            options->timeout, slot->checkpoint_status}),
        .output_poll =
            timer_create_oneshot(config->loop, output_poll_cb, leader),
        .allocation = allocation_create(config->mesh, &options->job),
        .name_server = name_server_create(config->loop, config->rpc),
        .signal_filter = signal_filter_create(slot->count),
        .report = report_create(config->output),
        .timing = timing_create(slot->start_time),
        .job_attrs = job_attrs_create(slot),
    };
    leader->planner = planner_create(leader->allocation, leader->logic, slot);
    leader_create_timers(leader);
    leader->quorum = quorum_create(leader->loop, leader->mesh, slot, options,
                                   quorum_failed_cb, leader, error);
    if (!leader->quorum) {
        leader_destroy(leader);
        return NULL;
    }
    job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE, "joining");
    timing_mark(leader->timing, "rendezvous");
    return leader;
}

/* Writing to the batch system's log blocks, so it waits until the loop has
 * ended. */
void leader_destroy(struct leader *leader)
{
    if (!leader)
        return;
    const struct fault result = leader_logic_result(leader->logic);
    if (result.error.text[0])
        slot_log_error(leader->slot, &result.error);
    rpc_cancel(leader->rpc, leader);
    for (int timer = 0; timer < LEADER_TIMER_COUNT; timer++)
        timer_destroy(leader->timers[timer]);
    timer_destroy(leader->output_poll);
    hang_query_destroy(leader->stall_query);
    hang_query_destroy(leader->timeout_query);
    spawn_queue_destroy(leader->spawn_queue);
    name_server_destroy(leader->name_server);
    planner_destroy(leader->planner);
    allocation_destroy(leader->allocation);
    quorum_destroy(leader->quorum);
    job_attrs_destroy(leader->job_attrs);
    signal_filter_destroy(leader->signal_filter);
    timing_destroy(leader->timing);
    report_destroy(leader->report);
    leader_logic_destroy(leader->logic);
    free(leader);
}
