/* The state machine of one world (one MPI_COMM_WORLD) in one slot: it is
 * prepared, started and removed as the leader directs, and in between reports
 * its ranks' faults, and whether they wait for a rank that has exited. */
#include "job/agent/agent_logic_private.h"

#include <limits.h>
#include <stdlib.h>

/* A program that never calls MPI_Finalize has not failed if its ranks all end
 * together, so those that remain get this long to do so. */
static const double blocked_seconds = 1;

enum world_state {
    WORLD_PREPARE,
    WORLD_READY,
    WORLD_FAILED, /* it could not be prepared */
    WORLD_RUN,
    WORLD_EXITED,
    WORLD_REMOVED,
    WORLD_STATE_COUNT,
};

struct rank_logic {
    bool is_connected;
    int finalize_count;
    bool is_ending;
    bool has_aborted;
};

struct world_logic {
    struct agent_logic *agent;
    struct fsm fsm;
    int number;
    bool keep_going;
    struct rank_logic *ranks; /* by rank within the slot */
    int rank_count;
    int early_exit_finalize_count; /* INT_MAX until a rank has exited */
    bool is_timing_block;
    int unfinalized_count;     /* such exits that have been reported */
    int absent_finalize_count; /* of the last other exit 0 reported, or -1 */
    TAILQ_ENTRY(world_logic) entry;
};

static int world_request(const struct world_logic *world,
                         enum agent_action_kind kind)
{
    agent_logic_do(world->agent,
                   (struct agent_action){.kind = kind, .world = world->number});
    return AGENT_ON_NOTHING;
}

static int world_send(const struct world_logic *world, enum job_kind kind)
{
    agent_logic_do(
        world->agent,
        (struct agent_action){.kind = AGENT_DO_SEND,
                              .msg = {.kind = kind, .world = world->number}});
    return AGENT_ON_NOTHING;
}

static int enter_ready(void *world, const void *data)
{
    return world_request(world, AGENT_DO_SEND_READY);
}

static int enter_run(void *world, const void *data)
{
    return world_request(world, AGENT_DO_START_RANKS);
}

static int enter_exited(void *world, const void *data)
{
    return world_send(world, JOB_RANKS_EXITED);
}

static int enter_removed(void *world, const void *data)
{
    return world_request(world, AGENT_DO_REMOVE_WORLD);
}

static int on_kill(void *world, const void *data)
{
    return world_request(world, AGENT_DO_KILL_RANKS);
}

static int on_rank_failed(void *owner, const void *data)
{
    const struct world_logic *world = owner;

    agent_logic_do(
        world->agent,
        (struct agent_action){.kind = AGENT_DO_NOTIFY_RANKS,
                              .world = world->number,
                              .msg = *((const struct agent_event *)data)->msg});
    return AGENT_ON_NOTHING;
}

/* A connected rank needs every other rank to take part in its MPI program, and
 * the one that exited took part in no more than it finalized. */
static bool world_rank_is_blocked(const struct world_logic *world,
                                  int local_rank)
{
    const struct rank_logic *rank = &world->ranks[local_rank];

    return rank->is_connected &&
           rank->finalize_count >= world->early_exit_finalize_count;
}

static bool world_is_blocked(const struct world_logic *world)
{
    for (int i = 0; i < world->rank_count; i++) {
        if (world_rank_is_blocked(world, i))
            return true;
    }
    return false;
}

static void world_time_block(struct world_logic *world)
{
    if (!world->is_timing_block)
        agent_logic_do(world->agent, (struct agent_action){
                                         .kind = AGENT_DO_START_BLOCKED_TIMER,
                                         .world = world->number,
                                         .seconds = blocked_seconds});
    world->is_timing_block = true;
}

static int on_early_exit(void *owner, const void *data)
{
    struct world_logic *world = owner;

    world->early_exit_finalize_count =
        ((const struct agent_event *)data)->msg->finalize_count;
    if (world_is_blocked(world))
        world_time_block(world);
    return AGENT_ON_NOTHING;
}

static int on_blocked_timer(void *owner, const void *data)
{
    struct world_logic *world = owner;

    world->is_timing_block = false;
    return world_is_blocked(world) ? world_send(world, JOB_BLOCKED)
                                   : AGENT_ON_NOTHING;
}

static void world_set_ending(struct world_logic *world, int local_rank,
                             bool is_ending)
{
    world->agent->ending_count +=
        is_ending - world->ranks[local_rank].is_ending;
    world->ranks[local_rank].is_ending = is_ending;
}

static int on_rank_ending(void *world, const void *data)
{
    world_set_ending(world, ((const struct agent_event *)data)->local_rank,
                     true);
    return AGENT_ON_NOTHING;
}

static int on_rank_changed(void *owner, const void *data)
{
    struct world_logic *world = owner;
    const struct agent_event *event = data;

    if (event->local_rank < 0)
        return AGENT_ON_NOTHING;
    struct rank_logic *rank = &world->ranks[event->local_rank];
    rank->is_connected =
        event->client->state == CLIENT_ACTIVE && !event->client->has_exited;
    rank->finalize_count = event->client->finalize_count;
    if (world_rank_is_blocked(world, event->local_rank))
        world_time_block(world);
    return AGENT_ON_NOTHING;
}

/* Any rank that exits 0 may have exited early, but the leader need not hear of
 * each: only whether there are several, and how often they had finalized. */
static bool world_repeats_report(struct world_logic *world,
                                 const struct fault *fault)
{
    int last_count = world->absent_finalize_count;

    if (fault->is_killed_on_request)
        return false;
    if (fault->kind == FAULT_UNFINALIZED)
        return !world->keep_going && ++world->unfinalized_count > 2;
    if (fault->kind != FAULT_ABSENT)
        return false;
    world->absent_finalize_count = fault->finalize_count;
    return fault->finalize_count == last_count;
}

/* How a rank exits after it has aborted says nothing more. */
static int on_rank_fault(void *owner, const void *data)
{
    struct world_logic *world = owner;
    const struct agent_event *event = data;
    const struct fault *fault = event->fault;
    bool has_aborted = false;

    if (event->local_rank >= 0 && fault_is_of_rank(fault)) {
        struct rank_logic *rank = &world->ranks[event->local_rank];

        has_aborted = rank->has_aborted;
        rank->has_aborted |= !fault->is_exit;
        rank->is_connected &= !fault->is_exit;
        world_set_ending(world, event->local_rank, false);
    }
    if (has_aborted || world_repeats_report(world, fault))
        return AGENT_ON_NOTHING;
    struct fault *copy = xcalloc(1, sizeof(*copy));
    *copy = *fault;
    agent_logic_do(
        world->agent,
        (struct agent_action){.kind = AGENT_DO_SEND_FAULT, .fault = copy});
    return AGENT_ON_NOTHING;
}

static const struct fsm_state states[WORLD_STATE_COUNT] = {
    [WORLD_PREPARE] = {"PREPARE", NULL},
    [WORLD_READY] = {"READY", enter_ready},
    [WORLD_FAILED] = {"FAILED", enter_ready},
    [WORLD_RUN] = {"RUN", enter_run},
    [WORLD_EXITED] = {"EXITED", enter_exited},
    [WORLD_REMOVED] = {"REMOVED", enter_removed},
};

/* A slot's PMIx server serves other slots' ranks before its own START arrives,
 * and after its own ranks have exited. */
/* clang-format off */
#define IN(state) FSM_IN(WORLD_##state)
#define SERVING (IN(READY) | IN(RUN) | IN(EXITED))
#define CALL(states, event, handler) {(states), AGENT_ON_##event, 0, (handler)}
#define MOVE(states, event, to) {(states), AGENT_ON_##event, WORLD_##to, NULL}

static const struct fsm_rule rules[] = {
    MOVE(IN(PREPARE), PREPARED,       READY),
    MOVE(IN(PREPARE), PREPARE_FAILED, FAILED),
    MOVE(IN(READY),   START,          RUN),
    MOVE(IN(RUN),     RANKS_EXITED,   EXITED),
    MOVE(~IN(RUN),    WORLD_END,      REMOVED),

    CALL(IN(RUN),     RANK_CHANGED,   on_rank_changed),
    CALL(IN(RUN),     RANK_ENDING,    on_rank_ending),
    CALL(SERVING,     RANK_FAULT,     on_rank_fault),
    CALL(IN(RUN),     EARLY_EXIT,     on_early_exit),
    CALL(IN(RUN),     BLOCKED_TIMER,  on_blocked_timer),
    CALL(SERVING,     RANK_FAILED,    on_rank_failed),
    CALL(IN(RUN),     KILL,           on_kill),
};
/* clang-format on */

/* These are the events that change the state. */
static const char *const event_names[AGENT_EVENT_COUNT] = {
    [AGENT_ON_PREPARED] = "PREPARED",
    [AGENT_ON_PREPARE_FAILED] = "PREPARE_FAILED",
    [AGENT_ON_START] = "START",
    [AGENT_ON_RANKS_EXITED] = "RANKS_EXITED",
    [AGENT_ON_WORLD_END] = "WORLD_END",
};

static void changed_cb(void *owner, int from, int to, int event)
{
    const struct world_logic *world = owner;

    agent_logic_do(world->agent,
                   (struct agent_action){
                       .kind = AGENT_DO_TRACE,
                       .text = xasprintf("world %d: %s -> %s on %s",
                                         world->number, states[from].name,
                                         states[to].name, event_names[event])});
}

static void world_forget_ending(struct world_logic *world)
{
    for (int i = 0; i < world->rank_count; i++)
        world_set_ending(world, i, false);
}

static void world_logic_destroy(struct world_logic *world)
{
    world_forget_ending(world);
    TAILQ_REMOVE(&world->agent->worlds, world, entry);
    free(world->ranks);
    free(world);
}

int on_new_world(void *owner, const void *data)
{
    static const struct fsm_table table = {states, rules, COUNT_OF(rules),
                                           changed_cb};
    const struct agent_event *event = data;
    struct world_logic *world = xcalloc(1, sizeof(*world));

    *world = (struct world_logic){
        .agent = owner,
        .fsm = {&table, WORLD_PREPARE, world},
        .number = event->world,
        .keep_going = event->keep_going,
        .ranks = xcalloc((size_t)event->rank_count, sizeof(struct rank_logic)),
        .rank_count = event->rank_count,
        .early_exit_finalize_count = INT_MAX,
        .absent_finalize_count = -1,
    };
    TAILQ_INSERT_TAIL(&world->agent->worlds, world, entry);
    return world_request(world, AGENT_DO_PREPARE);
}

int on_world_event(void *owner, const void *data)
{
    const struct agent_event *event = data;
    struct world_logic *world =
        TAILQ_FIRST(&((struct agent_logic *)owner)->worlds);

    while (world && world->number != event->world)
        world = TAILQ_NEXT(world, entry);
    if (world)
        fsm_post(&world->fsm, (int)event->kind, event);
    if (world && world->fsm.state == WORLD_REMOVED)
        world_logic_destroy(world);
    return AGENT_ON_NOTHING;
}

void world_logics_forget_ending(struct agent_logic *logic)
{
    struct world_logic *world = NULL;

    TAILQ_FOREACH (world, &logic->worlds, entry)
        world_forget_ending(world);
}

void world_logics_destroy(struct agent_logic *logic)
{
    for (struct world_logic *next = TAILQ_FIRST(&logic->worlds); next;) {
        struct world_logic *world = next;

        next = TAILQ_NEXT(world, entry);
        world_logic_destroy(world);
    }
}
