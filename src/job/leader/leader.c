/* Creates the leader's parts, and performs those actions of the job's state
 * machine that a step's does not share. */
#include "job/leader/leader_private.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

/* A job script is planned as one rank in slot 0. */
static void leader_plan_main_world(struct leader *leader)
{
    const struct config *config = leader->config;
    const struct world_options script = {.plan.counts.ranks = 1,
                                         .buffering = BUFFERING_FULL,
                                         .exports = config->world.exports,
                                         .directory = config->world.directory};
    const struct world_request request = {
        .options = config->job.has_script ? &script : &config->world,
        .is_script = config->job.has_script};
    struct error error;

    if (planner_plan(leader->planner, &request, &error) < 0) {
        step_refuse_world(leader->job, MAIN_WORLD, &error);
        return;
    }
    planner_send(leader->planner, MAIN_WORLD);
    if (!request.is_script)
        job_attrs_set_number(
            leader->job_attrs, JOB_ATTR_RANKS,
            planner_find(leader->planner, MAIN_WORLD)->plan->rank_count);
    step_note(leader->job,
              (struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                    .world = MAIN_WORLD});
}

void leader_note_free_cpus(struct leader *leader)
{
    const struct step *step = NULL;

    TAILQ_FOREACH (step, &leader->steps, entry) {
        if (step->spawn_queue)
            spawn_queue_note_free_cpus(step->spawn_queue);
    }
    step_server_note_free_cpus(leader->step_server);
}

static void leader_publish_result(const struct leader *leader)
{
    if (leader_logic_sequel(leader->job->logic) != SEQUEL_NONE)
        return;
    const struct fault result = leader_logic_result(leader->job->logic);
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
        [LEADER_JOIN] = "join",           [LEADER_ADDRESSES] = "addresses",
        [LEADER_DISCOVER] = "discovery",  [LEADER_STAGE_IN] = "stage-in",
        [LEADER_PREPARE] = "preparation", [LEADER_RUN] = "run",
        [LEADER_DIAGNOSE] = "run",        [LEADER_TERMINATE] = "run",
        [LEADER_STOP] = "cleanup",        [LEADER_STAGE_OUT] = "stage-out",
    };
    static const char *const attributes[LEADER_STATE_COUNT] = {
        [LEADER_ADDRESSES] = "preparing",
        [LEADER_RUN] = "running",
        [LEADER_STOP] = "stopping",
    };
    bool is_skipped =
        from == LEADER_ADDRESSES
            ? !leader->allocation->has_net_test
            : (from == LEADER_STAGE_IN || from == LEADER_STAGE_OUT) &&
                  !leader->is_staging;

    if (attributes[to])
        job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE, attributes[to]);
    if (phases[from] && !is_skipped &&
        !(phases[to] && strcmp(phases[from], phases[to]) == 0))
        timing_mark(leader->timing, phases[from]);
}

/* --timeout covers all attempts, and the time between them. */
static void leader_resume_timeout(const struct leader *leader)
{
    double left = leader->deadline - timer_now();

    if (leader->deadline > 0)
        timer_ensure(leader->job->timers[LEADER_TIMER_TIMEOUT],
                     left > 0 ? left : 0);
}

/* A slot that is still to come can join the next attempt, if there is one. */
static void leader_end_join(struct leader *leader)
{
    const struct fault result = leader_logic_result(leader->job->logic);
    bool is_last = !sequel_is_attempt(leader_logic_sequel(leader->job->logic));

    quorum_close(leader->quorum, is_last ? &result.error : NULL);
    leader_resume_timeout(leader);
}

static void leader_note_run(struct leader *leader)
{
    usage_table_start(leader->usage_table);
    if (leader->config->timeout > 0 && leader->deadline <= 0)
        leader->deadline = timer_now() + leader->config->timeout;
}

static void leader_report_end(const struct leader *leader)
{
    const struct config *config = leader->config;

    if (sequel_is_attempt(leader_logic_sequel(leader->job->logic)))
        return;
    if (config->job.usage)
        report_usage(leader->job->report, leader->usage_table,
                     quorum_inventories(leader->quorum), config->job.verbose);
    if (config->timing)
        report_timing(leader->job->report, leader->timing, leader->mesh);
}

static void leader_change_state(struct leader *leader,
                                const struct leader_action *action)
{
    leader_mark_phase(leader, action->from, action->to);
    if (leader->is_staging)
        file_sync_cancel(leader->file_sync);
    leader->is_staging = false;
    if (action->from == LEADER_JOIN)
        leader_end_join(leader);
    if (action->to == LEADER_RUN)
        leader_note_run(leader);
    else if (action->to == LEADER_STOP)
        step_server_close(leader->step_server);
    else if (action->to == LEADER_FLUSH)
        leader_report_end(leader);
    else if (action->to == LEADER_EXIT)
        leader_publish_result(leader);
}

/* A slot that returns has only the rendezvous, so a gang needs no successor. */
static void leader_broadcast(const struct leader *leader, struct job_msg msg)
{
    struct error error;

    if (msg.kind == JOB_EXIT && msg.sequel == SEQUEL_RESTART &&
        leader->slot->count > 1 && !slot_can_return(leader->slot) &&
        mesh_open_successor(leader->mesh, &error) < 0) {
        error_reword(&error, "cannot restart: %s", error.text);
        log_error(&error);
        msg.sequel = SEQUEL_NONE;
    }
    mesh_send(leader->mesh, MESSAGE_TO_ALL, protocol_pack(&msg));
}

static void leader_discover(const struct leader *leader)
{
    mesh_seal(leader->mesh);
    allocation_discover(leader->allocation, quorum_inventories(leader->quorum),
                        &leader->config->world);
    if (!leader->allocation->has_net_test)
        step_note(leader->job,
                  (struct leader_event){.kind = LEADER_ON_NET_UNTESTED});
}

static void perform_cb(const struct leader_action *action, void *arg)
{
    struct leader *leader = arg;

    switch (action->kind) {
    case LEADER_DO_CHANGE_STATE:
        leader_change_state(leader, action);
        break;
    case LEADER_DO_BROADCAST:
        leader_broadcast(leader, action->msg);
        break;
    case LEADER_DO_SHORTEN_JOIN:
        quorum_shorten(leader->quorum);
        break;
    case LEADER_DO_DISCOVER:
        leader_discover(leader);
        break;
    case LEADER_DO_TEST_NETWORK:
        allocation_test_network(leader->allocation);
        break;
    case LEADER_DO_STAGE_IN:
        leader_stage_in(leader);
        break;
    case LEADER_DO_PLAN_MAIN_WORLD:
        leader_plan_main_world(leader);
        break;
    case LEADER_DO_STAGE_OUT:
        leader_stage_out(leader, action->sequel);
        break;
    default:
        break;
    }
}

void leader_publish_proxies(struct leader *leader, const char *text)
{
    quorum_publish_proxies(leader->quorum, text);
}

void leader_note_progress(struct leader *leader)
{
    step_note_progress(leader->job);
}

struct attempt leader_next_attempt(const struct leader *leader)
{
    const struct attempt *last = &leader->config->attempt;
    bool has_run = leader_logic_sequel(leader->job->logic) == SEQUEL_RESTART;
    double seconds = timer_now() - leader->slot->start_time;

    return (struct attempt){
        .restart = last->restart + has_run,
        .deadline = leader->deadline,
        .join_seconds = has_run ? 0 : last->join_seconds + seconds,
        .has_notices =
            leader->has_file_notices || report_has_notices(leader->job->report),
        .cause = leader_logic_result(leader->job->logic).error,
    };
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
        .output_tail = config->output_tail,
        .allocation = allocation_create(config->mesh, &options->job),
        .name_server = name_server_create(config->loop, config->rpc),
        .signal_filter = signal_filter_create(slot->count),
        .timing = timing_create(slot->start_time),
        .usage_table = usage_table_create(slot),
        .job_attrs = job_attrs_create(slot),
        .has_file_notices = options->attempt.has_notices,
        .deadline = options->attempt.deadline,
    };
    TAILQ_INIT(&leader->steps);
    leader->planner = planner_create(leader->allocation, slot);
    leader->job = step_create(&(struct step_config){
        leader, MAIN_WORLD, *options, config->output, perform_cb, leader});
    rpc_register(leader->rpc, RPC_SPAWN, leader_spawn_cb, leader);
    if (options->job.has_script)
        leader->step_server = step_server_create(leader, config->bin, error);
    if (leader->step_server || !options->job.has_script)
        leader->quorum =
            quorum_create(leader->loop, leader->mesh, slot, options,
                          quorum_failed_cb, leader, error);
    if (!leader->quorum) {
        leader_destroy(leader);
        return NULL;
    }
    leader->queries = leader_queries_create(leader);
    job_attrs_set_text(leader->job_attrs, JOB_ATTR_PHASE, "joining");
    if (options->job.restart_limit > 0)
        job_attrs_set_number(leader->job_attrs, JOB_ATTR_RESTARTS,
                             options->job.restart);
    /* Only the rendezvous can tell slots that the job has ended without them.
     */
    if (!slot->has_record)
        leader_resume_timeout(leader);
    timing_mark(leader->timing, "rendezvous");
    return leader;
}

/* Writing to the batch system's log blocks, so it waits until the loop has
 * ended. */
void leader_destroy(struct leader *leader)
{
    if (!leader)
        return;
    const struct fault result = leader_logic_result(leader->job->logic);
    if (result.error.text[0])
        slot_log_error(leader->slot, &result.error);
    leader_queries_destroy(leader->queries);
    rpc_register(leader->rpc, RPC_SPAWN, NULL, NULL);
    step_server_destroy(leader->step_server);
    step_destroy(leader->job);
    name_server_destroy(leader->name_server);
    planner_destroy(leader->planner);
    allocation_destroy(leader->allocation);
    quorum_destroy(leader->quorum);
    job_attrs_destroy(leader->job_attrs);
    signal_filter_destroy(leader->signal_filter);
    usage_table_destroy(leader->usage_table);
    timing_destroy(leader->timing);
    free(leader);
}
