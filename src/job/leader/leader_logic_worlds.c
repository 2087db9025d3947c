/* The handlers with which the leader's state machine starts a world (one
 * MPI_COMM_WORLD) and follows it to its end.  The job's program and a spawned
 * world take the same steps: planned, ready in every slot, checked, running. */
#include "job/leader/leader_logic_private.h"

#include <limits.h>
#include <stdlib.h>

struct world_status *world_status_find(const struct leader_logic *logic,
                                       int number)
{
    struct world_status *world = TAILQ_FIRST(&logic->worlds);

    while (world && world->number != number)
        world = TAILQ_NEXT(world, entry);
    return world;
}

void world_status_destroy(struct leader_logic *logic,
                          struct world_status *world)
{
    TAILQ_REMOVE(&logic->worlds, world, entry);
    pending_destroy(world->pending);
    free(world);
}

static void logic_do_for_world(struct leader_logic *logic,
                               enum leader_action_kind kind, int world)
{
    leader_logic_do(logic,
                    (struct leader_action){.kind = kind, .world = world});
}

int on_world_planned(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;
    struct world_status *world = xcalloc(1, sizeof(*world));

    *world = (struct world_status){.number = event->world,
                                   .is_awaited = event->is_awaited,
                                   .pending =
                                       pending_create(logic->config.slot_count),
                                   .lowest_finalize_count = INT_MAX};
    pending_reset(world->pending, NULL);
    TAILQ_INSERT_TAIL(&logic->worlds, world, entry);
    return LEADER_ON_NOTHING;
}

int on_world_ready(void *owner, const void *data)
{
    const struct leader_event *event = data;
    const struct world_status *world = world_status_find(owner, event->world);

    if (world && !world->is_running &&
        pending_remove(world->pending, event->slot))
        logic_do_for_world(owner, LEADER_DO_CHECK_WORLD, world->number);
    return LEADER_ON_NOTHING;
}

int on_world_checked(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;
    struct world_status *world = world_status_find(logic, event->world);

    if (!logic->config.starts_ranks)
        return LEADER_ON_FINISHED;
    if (!logic->has_started && logic->config.timeout > 0)
        leader_logic_start_timer(logic, LEADER_TIMER_TIMEOUT,
                                 logic->config.timeout);
    logic->has_started = true;
    logic->running_count++;
    world->is_running = true;
    pending_reset(world->pending, NULL);
    leader_logic_broadcast(
        logic, (struct job_msg){.kind = JOB_START, .world = world->number});
    logic_do_for_world(logic, LEADER_DO_WORLD_STARTED, world->number);
    return LEADER_ON_STARTED;
}

/* A spawn that fails is an error for the rank that asked, and not for the job.
 * The other slots are not awaited: those that use a failed PMIx server would
 * never be ready. */
int on_world_failed(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;
    struct world_status *world = world_status_find(logic, event->world);

    if (event->world == logic->config.main_world)
        return leader_logic_fail(logic, event->fault);
    if (!world)
        return LEADER_ON_NOTHING;
    leader_logic_broadcast(
        logic, (struct job_msg){.kind = JOB_WORLD_END, .world = world->number});
    logic_do_for_world(logic, LEADER_DO_WORLD_REFUSED, world->number);
    world_status_destroy(logic, world);
    return LEADER_ON_NOTHING;
}

int on_world_connected(void *owner, const void *data)
{
    struct world_status *world =
        world_status_find(owner, ((const struct leader_event *)data)->world);

    if (world)
        world->is_awaited = false;
    return LEADER_ON_NOTHING;
}

/* Record EVENT.  Return the early exit that it shows to be a failure, in FAULT,
 * or false if there is none. */
static bool logic_record_blame(struct leader_logic *logic,
                               const struct job_event *event,
                               struct fault *fault)
{
    job_history_add(&logic->history, event);
    const struct fault *blamed = job_history_blames(&logic->history);
    if (blamed)
        *fault = *blamed;
    return blamed != NULL;
}

/* With --keep-going, the job can do without a spawned world that no parent is
 * waiting for, so only that world is killed. */
int on_world_blocked(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;
    struct world_status *world = world_status_find(logic, event->world);
    struct fault fault;

    if (!world || world->is_killed ||
        !logic_record_blame(logic,
                            &(struct job_event){.kind = JOB_EVENT_BLOCKED,
                                                .fault.world = world->number},
                            &fault))
        return LEADER_ON_NOTHING;
    if (!logic->config.keep_going ||
        world->number == logic->config.main_world || world->is_awaited)
        return leader_logic_fail(logic, &fault);
    world->is_killed = true;
    leader_logic_name(logic, &fault);
    leader_logic_broadcast(
        logic, (struct job_msg){.kind = JOB_KILL, .world = world->number});
    return LEADER_ON_NOTHING;
}

/* The slots keep the main world until the job stops, since the worlds that it
 * has spawned may still ask PMIx about their parents. */
static void logic_end_world(struct leader_logic *logic,
                            struct world_status *world)
{
    int number = world->number;
    const struct fault own = job_result_decide(&logic->history, number);
    const struct fault job = job_result_decide(&logic->history, ALL_WORLDS);
    bool is_in_round =
        leader_logic_state(logic) != LEADER_RUN && own.kind != FAULT_NONE;

    leader_logic_do(logic, (struct leader_action){.kind = LEADER_DO_WORLD_ENDED,
                                                  .world = number,
                                                  .status = own.error.status});
    world_status_destroy(logic, world);
    if (number == logic->config.main_world)
        return;
    leader_logic_broadcast(
        logic, (struct job_msg){.kind = JOB_WORLD_END, .world = number});
    if (!is_in_round && job.world != number)
        job_history_forget_world(&logic->history, number);
}

int on_ranks_exited(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;
    struct world_status *world = world_status_find(logic, event->world);
    struct fault fault;

    if (!world || !world->is_running)
        return LEADER_ON_NOTHING;
    if (!pending_remove(world->pending, event->slot))
        return LEADER_ON_NOTHING;

    const struct job_event ended = {.kind = JOB_EVENT_WORLD_ENDED,
                                    .fault.world = world->number,
                                    .is_awaited = world->is_awaited,
                                    .has_peers = --logic->running_count > 0};
    bool has_failed = logic_record_blame(logic, &ended, &fault);
    logic_end_world(logic, world);
    if (has_failed && (!logic->config.keep_going || ended.is_awaited))
        return leader_logic_fail(logic, &fault);
    if (has_failed)
        leader_logic_name(logic, &fault);
    return logic->running_count == 0 ? LEADER_ON_FINISHED : LEADER_ON_NOTHING;
}

int leader_logic_busy_slot(const struct leader_logic *logic)
{
    for (int slot = 0; slot < logic->config.slot_count; slot++) {
        const struct world_status *world = NULL;

        TAILQ_FOREACH (world, &logic->worlds, entry) {
            if (world->is_running && world->pending->is_awaited[slot])
                return slot;
        }
    }
    return 0;
}

bool leader_logic_awaits(const struct leader_logic *logic, int slot)
{
    const struct world_status *first = TAILQ_FIRST(&logic->worlds);

    switch (leader_logic_state(logic)) {
    case LEADER_JOIN:
    case LEADER_ADDRESSES:
    case LEADER_DISCOVER:
    case LEADER_STOP:
        return logic->pending->is_awaited[slot];
    case LEADER_PREPARE:
        return first && first->pending->is_awaited[slot];
    default:
        return false;
    }
}
