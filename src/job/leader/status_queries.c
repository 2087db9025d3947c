#include "job/leader/status_queries.h"

#include <stdlib.h>

#include "base/exit_status.h"
#include "job/leader/job_status.h"
#include "job/leader/leader_private.h"

/* The wait for the slots ends soon after their replies have stopped coming, so
 * a silent slot costs little time, and a large or busy job gets more. */
enum { GATHER_SECONDS = 8, COMMAND_MAX = 200, FENCE_NOTES_MAX = 8 };
static const double quiet_seconds = 1.25;

/* The report borrows the world's plan, so use it only while that exists. */
struct world_fences {
    int world;
    struct hang_report *report;
};

struct status_queries {
    const struct leader *leader;
    struct query **waiting;
    size_t count;
    struct timer *quiet;
    /* These are filled in while queries wait. */
    struct job_status status;
    struct world_fences *fences;
    size_t world_count;
};

static const struct {
    const char *phase;
    const char *task;
} state_names[LEADER_STATE_COUNT] = {
    [LEADER_JOIN] = {"joining", NULL},
    [LEADER_ADDRESSES] = {"preparing", "listing the hosts' addresses"},
    [LEADER_DISCOVER] = {"preparing",
                         "finding the slots' resources and network"},
    [LEADER_STAGE_IN] = {"preparing", "sending files to the slots"},
    [LEADER_PREPARE] = {"preparing", "finding the program"},
    [LEADER_RUN] = {"running", NULL},
    [LEADER_DIAGNOSE] = {"running", "a rank has failed"},
    [LEADER_TERMINATE] = {"running", "waiting for the ranks after a signal"},
    [LEADER_STOP] = {"stopping", "cleaning up"},
    [LEADER_STAGE_OUT] = {"stopping", "gathering the slots' files"},
    [LEADER_FLUSH] = {"stopping", "writing the output"},
    [LEADER_REPORT] = {"stopping", "writing the output"},
    [LEADER_EXIT] = {"stopping", NULL},
};

static void step_listed_cb(int number, const struct apps *apps, void *arg)
{
    struct status_queries *queries = arg;
    struct job_status *status = &queries->status;
    const struct step *step =
        number ? leader_find_step(queries->leader, number) : NULL;
    const struct planned_world *world =
        number ? planner_find(queries->leader->planner, number) : NULL;
    const char *phase = number ? "stopping" : "waiting";

    status->steps =
        xrealloc(status->steps, status->step_count + 1, sizeof(*status->steps));
    status->steps[status->step_count++] = (struct status_step){
        .number = number,
        .phase =
            step ? state_names[leader_logic_state(step->logic)].phase : phase,
        .rank_count = world ? world->plan->rank_count : 0,
        .command = argv_describe(apps->items[0].argv.items, COMMAND_MAX),
    };
}

static void queries_add_world(struct status_queries *queries,
                              const struct planned_world *world)
{
    struct job_status *status = &queries->status;
    const struct plan *plan = world->plan;

    status->ranks =
        xrealloc(status->ranks, status->rank_count + (size_t)plan->rank_count,
                 sizeof(*status->ranks));
    for (int rank = 0; rank < plan->rank_count; rank++)
        status->ranks[status->rank_count++] =
            (struct status_rank){.sample = {.world = plan->world, .rank = rank},
                                 .step = world->step,
                                 .slot = plan->ranks[rank].slot};
    queries->fences = xrealloc(queries->fences, queries->world_count + 1,
                               sizeof(*queries->fences));
    queries->fences[queries->world_count++] =
        (struct world_fences){plan->world, hang_report_create(plan)};
}

static void status_add_attempt(struct job_status *status,
                               const struct config *config)
{
    const struct attempt *attempt = &config->attempt;

    status->restart = attempt->restart;
    if (attempt->restart == 0)
        return;
    char *note =
        xasprintf("this is restart %d of %d, after %s", attempt->restart,
                  config->job.restart_limit, attempt->cause.text);
    strv_append(&status->notes, note);
    free(note);
}

static void queries_take_snapshot(struct status_queries *queries)
{
    const struct leader *leader = queries->leader;
    const struct inventory *inventories = quorum_inventories(leader->quorum);
    enum leader_state state = leader_logic_state(leader->job->logic);
    struct job_status *status = &queries->status;

    *status = (struct job_status){
        .phase = state_names[state].phase,
        .task = state_names[state].task,
        .seconds = timer_now() - leader->slot->start_time,
        .slots = xcalloc((size_t)leader->slot->count, sizeof(*status->slots)),
        .slot_count = leader->slot->count,
    };
    for (int i = 0; i < status->slot_count; i++)
        status->slots[i] = (struct status_slot){
            .host = inventories[i].host,
            .is_awaited = leader_logic_awaits(leader->job->logic, i)};
    status_add_attempt(status, leader->config);
    if (state == LEADER_JOIN && quorum_obstacle(leader->quorum))
        strv_append(&status->notes, quorum_obstacle(leader->quorum));
    if (state == LEADER_EXIT)
        return;
    step_server_list(leader->step_server, step_listed_cb, queries);
    for (const struct planned_world *world = planner_first(leader->planner);
         world; world = TAILQ_NEXT(world, entry)) {
        if (world->plan->world != MAIN_WORLD || !leader->config->job.has_script)
            queries_add_world(queries, world);
    }
}

static void queries_drop_snapshot(struct status_queries *queries)
{
    for (size_t i = 0; i < queries->world_count; i++)
        hang_report_destroy(queries->fences[i].report);
    queries->world_count = 0;
    job_status_release(&queries->status);
}

/* Return the report on WORLD, or NULL if that is too new or has ended. */
static struct hang_report *
queries_find_report(const struct status_queries *queries, int world)
{
    for (size_t i = 0; i < queries->world_count; i++) {
        if (queries->fences[i].world == world &&
            planner_find(queries->leader->planner, world))
            return queries->fences[i].report;
    }
    return NULL;
}

static void status_note_fence(struct job_status *status, int world,
                              const struct hang_report *report)
{
    char *awaited = hang_report_describe(report);

    if (!awaited)
        return;
    hwloc_bitmap_t certain = bitset_create();
    hwloc_bitmap_t possible = bitset_create();
    hang_report_mark(report, certain, possible);
    BITSET_EACH (rank, certain)
        job_status_find(status, world, rank)->oddities |= 1U << ODD_AWAITED;
    BITSET_EACH (rank, possible)
        job_status_find(status, world, rank)->oddities |= 1U
                                                          << ODD_MAYBE_AWAITED;
    char *note = xasprintf("a fence waits for %s", awaited);
    if (status->notes.count < FENCE_NOTES_MAX)
        strv_append(&status->notes, note);
    free(note);
    hwloc_bitmap_free(possible);
    hwloc_bitmap_free(certain);
    free(awaited);
}

/* Return the state of RANK, whose slot has answered without knowing of it. */
static enum rank_activity rank_infer_activity(const struct status_rank *rank,
                                              const struct leader *leader)
{
    const struct planned_world *world =
        planner_find(leader->planner, rank->sample.world);
    const struct step *step = leader_find_step(leader, rank->step);

    if (!world || !step)
        return ACTIVITY_EXITED;
    return world->message || leader_logic_state(step->logic) < LEADER_RUN
               ? ACTIVITY_NOT_STARTED
               : ACTIVITY_EXITED;
}

static void queries_complete_snapshot(struct status_queries *queries)
{
    const struct leader *leader = queries->leader;
    struct job_status *status = &queries->status;

    for (size_t i = 0; i < queries->world_count; i++) {
        const struct world_fences *fences = &queries->fences[i];

        if (planner_find(leader->planner, fences->world))
            status_note_fence(status, fences->world, fences->report);
    }
    for (size_t i = 0; i < status->rank_count; i++) {
        struct status_rank *rank = &status->ranks[i];

        if (rank->sample.activity == ACTIVITY_UNKNOWN &&
            !status->slots[rank->slot].is_silent)
            rank->sample.activity = rank_infer_activity(rank, leader);
    }
    for (int slot = 1; slot < status->slot_count; slot++) {
        int hop = status->slots[slot].is_silent
                      ? mesh_next_hop(leader->mesh, slot)
                      : slot;

        if (hop > 0 && hop != slot && status->slots[hop].is_silent)
            status->slots[slot].via = hop;
    }
    job_status_judge(status);
    output_tail_list(leader->output_tail, &status->output);
}

static void queries_finish(struct status_queries *queries)
{
    struct job_status *status = &queries->status;

    timer_stop(queries->quiet);
    queries_complete_snapshot(queries);
    for (size_t i = 0; i < queries->count; i++) {
        struct query *query = queries->waiting[i];
        char *text = query->request.json ? job_status_as_json(status)
                                         : job_status_as_text(status);

        query_finish(query, text ? 0 : STATUS_LAUNCH_FAILED,
                     text ? text
                          : "the job's launcher was built without Jansson, "
                            "which --json needs");
        free(text);
    }
    queries->count = 0;
    queries_drop_snapshot(queries);
}

/* A slot that has yet to get the allocation has no handler, and no rank. */
static int replied_cb(int slot, int status, struct reader *reader, void *arg)
{
    struct status_queries *queries = arg;
    struct slot_status reply = {0};
    int rc = status == 0 ? slot_status_unpack(&reply, reader) : 0;

    for (size_t i = 0; rc == 0 && i < reply.fence_count; i++) {
        const struct buf *packed = &reply.fences[i].packed;
        struct reader fence = reader_of(buf_text(packed), packed->length);
        struct hang_report *report =
            queries_find_report(queries, reply.fences[i].world);

        rc = report ? hang_report_add(report, slot, &fence) : 0;
    }
    if (rc == 0)
        job_status_add_slot(&queries->status, slot, &reply);
    slot_status_release(&reply);
    timer_start(queries->quiet, quiet_seconds);
    return rc;
}

/* If the job has ended meanwhile, a slot's silence means nothing. */
static void gathered_cb(int status, struct reader *reply, void *arg)
{
    struct status_queries *queries = arg;

    if (leader_logic_state(queries->leader->job->logic) == LEADER_EXIT) {
        queries_drop_snapshot(queries);
        queries_take_snapshot(queries);
    }
    queries_finish(queries);
}

static void quiet_cb(void *arg)
{
    const struct status_queries *queries = arg;

    rpc_cancel(queries->leader->rpc, queries);
}

void status_queries_add(struct status_queries *queries, struct query *query)
{
    const struct leader *leader = queries->leader;

    queries->waiting =
        xrealloc(queries->waiting, queries->count + 1, sizeof(struct query *));
    queries->waiting[queries->count++] = query;
    if (queries->count > 1)
        return;
    queries_take_snapshot(queries);
    /* Before the first world there is nothing to ask, and perhaps no mesh. */
    if (!planner_first(leader->planner) ||
        leader_logic_state(leader->job->logic) == LEADER_EXIT) {
        queries_finish(queries);
        return;
    }
    for (int slot = 0; slot < leader->slot->count; slot++)
        queries->status.slots[slot].is_silent = true;
    rpc_gather(leader->rpc,
               &(struct rpc_gather_config){MESSAGE_TO_ALL, RPC_SLOT_STATUS,
                                           NULL, GATHER_SECONDS, replied_cb,
                                           gathered_cb, queries});
}

struct status_queries *status_queries_create(const struct leader *leader)
{
    struct status_queries *queries = xcalloc(1, sizeof(*queries));

    queries->leader = leader;
    queries->quiet = timer_create_oneshot(leader->loop, quiet_cb, queries);
    return queries;
}

void status_queries_destroy(struct status_queries *queries)
{
    rpc_cancel(queries->leader->rpc, queries);
    timer_destroy(queries->quiet);
    free(queries->fences);
    free(queries->waiting);
    free(queries);
}
