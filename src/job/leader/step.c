#include "job/leader/leader_private.h"

#include <stdlib.h>

#include "base/log.h"

void step_note(struct step *step, struct leader_event event)
{
    if (!step->is_frozen)
        leader_logic_post(step->logic, &event);
}

void step_refuse_world(struct step *step, int world, const struct error *error)
{
    step->refusal = *error;
    step_note(step, (struct leader_event){
                        .kind = LEADER_ON_WORLD_FAILED,
                        .world = world,
                        .fault = &(struct fault){.kind = FAULT_LAUNCHER,
                                                 .error = *error}});
}

void step_note_staged(struct step *step, enum fault_kind kind,
                      const struct error *error)
{
    const struct fault fault = {.kind = error->status ? kind : FAULT_NONE,
                                .error = *error};

    step_note(step,
              (struct leader_event){.kind = LEADER_ON_STAGED, .fault = &fault});
}

void step_use_world(struct step *step, int world)
{
    const struct plan *plan = planner_find(step->leader->planner, world)->plan;

    for (int slot = 0; slot < plan->slot_count; slot++)
        step->is_used[slot] |= plan->slots[slot].rank_count > 0;
}

static void spawn_staged_cb(const struct stage_result *result, void *arg)
{
    struct step *step = arg;

    if (result->error.status) {
        planner_remove(step->leader->planner, step->spawned_world);
        spawn_queue_refuse(step->spawn_queue, &result->error);
        return;
    }
    planner_send(step->leader->planner, step->spawned_world);
    step_post(step,
              (struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                    .world = step->spawned_world,
                                    .is_awaited = step->is_spawn_awaited});
}

/* A step's spawn may reach slots that have not been given the script's files.
 */
static void spawn_planned_cb(int world, bool is_awaited, void *arg)
{
    struct step *step = arg;

    step->spawned_world = world;
    step->is_spawn_awaited = is_awaited;
    step_use_world(step, world);
    if (step->number == 0 ||
        !file_sync_before_step(step->leader->file_sync, step->is_used,
                               spawn_staged_cb, step))
        spawn_staged_cb(&(struct stage_result){0}, step);
}

void step_report_plan(const struct step *step)
{
    const struct leader *leader = step->leader;
    const struct placement *placement =
        planner_find(leader->planner, step->number)->placement;
    struct strv warnings = {0};

    allocation_warn(leader->allocation, placement, &warnings);
    report_plan(step->report, placement, &step->config.options, &warnings);
    strv_release(&warnings);
}

/* The job's report prints a warning once, however many steps deserve it. */
static void step_check_world(struct step *step, int world)
{
    const struct leader *leader = step->leader;
    bool is_script = world == MAIN_WORLD && leader->config->job.has_script;
    struct error error;

    if (world == step->number && !is_script)
        step_report_plan(step);
    if (!is_script && report_findings(leader->job->report,
                                      planner_check(leader->planner, world),
                                      leader->config, &error) < 0)
        step_refuse_world(step, world, &error);
    else
        step_note(step, (struct leader_event){.kind = LEADER_ON_WORLD_CHECKED,
                                              .world = world});
}

static void step_note_start(struct step *step, int world)
{
    const struct leader *leader = step->leader;

    if (world != step->number)
        spawn_queue_note_started(step->spawn_queue);
    else
        step->spawn_queue = spawn_queue_create(&(struct spawn_queue_config){
            leader->loop, leader->rpc, leader->planner, step->report,
            step->number, &step->config.options.world, spawn_planned_cb, step});
}

static void step_end_names(const struct step *step, int world)
{
    const struct plan *plan = planner_find(step->leader->planner, world)->plan;

    for (int app = 0; app < plan->app_count; app++)
        name_server_end_app(step->leader->name_server, world, app);
}

/* The first world's plan stays, since messages name a slot by its ranks there.
 */
static void step_note_end(const struct step *step, int world, int status)
{
    if (step->leader->config->job.trace)
        log_msg("leader: world %d has ended with status %d", world, status);
    step_end_names(step, world);
    if (world != step->number)
        planner_remove(step->leader->planner, world);
}

static void step_stop_spawning(struct step *step)
{
    file_sync_forget(step->leader->file_sync, step);
    spawn_queue_destroy(step->spawn_queue);
    step->spawn_queue = NULL;
}

void step_freeze(struct step *step)
{
    step->is_frozen = true;
    step_stop_spawning(step);
}

static void step_stop_queries(struct step *step)
{
    hang_query_destroy(step->stall_query);
    hang_query_destroy(step->timeout_query);
    stack_report_destroy(step->timeout_stacks);
    step->stall_query = NULL;
    step->timeout_query = NULL;
    step->timeout_stacks = NULL;
}

/* Every slot has cleaned up, so the ranks that were killed are gone too. */
static void step_release_worlds(struct step *step)
{
    struct planner *planner = step->leader->planner;

    step_stop_queries(step);
    for (int world;
         (world = planner_last_of_step(planner, step->number)) >= 0;) {
        step_end_names(step, world);
        planner_remove(planner, world);
    }
    leader_note_free_cpus(step->leader);
}

static void step_change_state(struct step *step,
                              const struct leader_action *action)
{
    if (step->leader->config->job.trace && step->number == 0)
        log_msg("leader: %s", action->text);
    else if (step->leader->config->job.trace)
        log_msg("step %d: %s", step->number, action->text);
    if (action->to == LEADER_TERMINATE || action->to == LEADER_STOP)
        step_stop_spawning(step);
    else if (action->to == LEADER_STAGE_OUT && step->number != 0)
        step_release_worlds(step);
    else if (action->to == LEADER_FLUSH)
        step->config.output.flush(step->config.output.arg);
    step->config.perform(action, step->config.arg);
}

static void step_perform(struct step *step, const struct leader_action *action)
{
    switch (action->kind) {
    case LEADER_DO_CHANGE_STATE:
        step_change_state(step, action);
        break;
    case LEADER_DO_START_TIMER:
        timer_ensure(step->timers[action->timer], action->seconds);
        break;
    case LEADER_DO_LOG:
        step->config.output.log_msg(action->text, step->config.output.arg);
        break;
    case LEADER_DO_CHECK_WORLD:
        step_check_world(step, action->world);
        break;
    case LEADER_DO_WORLD_STARTED:
        step_note_start(step, action->world);
        break;
    case LEADER_DO_WORLD_REFUSED:
        planner_remove(step->leader->planner, action->world);
        spawn_queue_refuse(step->spawn_queue, &step->refusal);
        leader_note_free_cpus(step->leader);
        break;
    case LEADER_DO_WORLD_ENDED:
        step_note_end(step, action->world, action->status);
        break;
    case LEADER_DO_SYNC_SLOTS:
        step_sync_slots(step);
        break;
    case LEADER_DO_PROBE_SLOTS:
        step_probe_slots(step);
        break;
    case LEADER_DO_AWAIT_OUTPUT:
        step_note_progress(step);
        break;
    default:
        step->config.perform(action, step->config.arg);
        break;
    }
}

/* An action may post an event, whose actions then join the end of the queue. */
void step_act(struct step *step)
{
    struct leader_action action;

    if (step->is_acting)
        return;
    step->is_acting = true;
    while (leader_logic_next_action(step->logic, &action)) {
        step_perform(step, &action);
        free(action.text);
    }
    step->is_acting = false;
}

void step_post(struct step *step, struct leader_event event)
{
    step_note(step, event);
    step_act(step);
}

void step_post_fault(struct step *step, enum leader_event_kind kind,
                     const struct fault *fault)
{
    step_post(step, (struct leader_event){.kind = kind, .fault = fault});
}

/* This runs from the loop, so that the faults of the last writes come first. */
static void output_poll_cb(void *arg)
{
    struct step *step = arg;

    if (step->config.output.is_written(step->config.output.arg) &&
        (step->number != 0 ||
         step_server_is_written(step->leader->step_server)))
        step_post(step,
                  (struct leader_event){.kind = LEADER_ON_OUTPUT_WRITTEN});
}

void step_note_progress(struct step *step)
{
    timer_ensure(step->output_poll, 0);
}

/* A script that fails ends the job, whatever its steps do for a failed rank. */
struct step *step_create(const struct step_config *config)
{
    struct leader *leader = config->leader;
    const struct config *options = &config->options;
    struct step *step = xcalloc(1, sizeof(*step));

    *step = (struct step){
        .config = *config,
        .leader = leader,
        .number = config->number,
        .logic = leader_logic_create(&(struct leader_logic_config){
            leader->slot->count,
            options->world.keep_going && !options->job.has_script,
            !options->job.dry_run && !options->job.check, options->grace,
            options->timeout, leader->slot->checkpoint_status, config->number,
            options->job.restart,
            config->number == 0 ? options->job.restart_limit : 0,
            config->number == 0 && slot_can_return(leader->slot)}),
        .output_poll = timer_create_oneshot(leader->loop, output_poll_cb, step),
        .report = report_create(config->output),
        .is_used = xcalloc((size_t)leader->slot->count, sizeof(bool)),
    };
    step_create_timers(step);
    TAILQ_INSERT_TAIL(&leader->steps, step, entry);
    return step;
}

void step_destroy(struct step *step)
{
    step_freeze(step);
    rpc_cancel(step->leader->rpc, step);
    TAILQ_REMOVE(&step->leader->steps, step, entry);
    for (int timer = 0; timer < LEADER_TIMER_COUNT; timer++)
        timer_destroy(step->timers[timer]);
    timer_destroy(step->output_poll);
    step_stop_queries(step);
    report_destroy(step->report);
    leader_logic_destroy(step->logic);
    free(step->is_used);
    free(step);
}
