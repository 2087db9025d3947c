#include "world/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/timer.h"
#include "world/nested_client.h"

/* Open MPI 5 reads the number after the '@' as the job's number within its job
 * family. */
static void name_compose(char name[WORLD_NAME_SIZE], const char *stem,
                         int number)
{
    snprintf(name, WORLD_NAME_SIZE, "%.*s@%u", WORLD_STEM_SIZE - 1, stem,
             (unsigned)number + 1);
}

struct world *world_create(const struct world_config *config,
                           const struct world_ops *ops, void *arg)
{
    const struct plan *plan = config->plan;
    struct world *world = xcalloc(1, sizeof(*world));

    *world = (struct world){
        .plan = plan,
        .bindings = config->bindings,
        .apps = config->apps,
        .spawn = config->spawn,
        .step = config->step,
        .slot = config->slot,
        .clients =
            xcalloc_sparse((size_t)plan->rank_count, sizeof(struct client)),
        .tasks = xcalloc((size_t)plan->slots[config->slot].rank_count,
                         sizeof(struct task)),
        .task_count = plan->slots[config->slot].rank_count,
        .ops = ops,
        .arg = arg,
    };
    name_compose(world->name, config->name_stem, plan->world);
    snprintf(world->tag, sizeof(world->tag), "%s-%d", config->tag_stem,
             plan->world);
    TAILQ_INIT(&world->waits);
    return world;
}

void world_destroy(struct world *world)
{
    if (world) {
        for (int i = 0; i < world->task_count; i++)
            pids_release(&world->tasks[i].clients);
        free(world->tasks);
        free(world->clients);
        free(world);
    }
}

void world_sibling_name(const struct world *sibling, int number,
                        char name[WORLD_NAME_SIZE])
{
    name_compose(name, sibling->name, number);
}

struct task *world_task_of(const struct world *world, int rank)
{
    return &world->tasks[world->plan->ranks[rank].local_rank];
}

bool world_serves(const struct world *world, int rank)
{
    return plan_server_of(world->plan, rank) == world->slot;
}

/* Only the rank's own slot can check, and it hears of both protocols' clients.
 * In a world of one rank, a nested program waits for nobody, and works. */
static bool world_refuses_client(const struct world *world, int rank,
                                 bool is_waiting)
{
    if (world->plan->rank_count == 1 ||
        world->plan->ranks[rank].slot != world->slot ||
        !nested_client_check(world_task_of(world, rank),
                             world->clients[rank].state == CLIENT_ACTIVE,
                             is_waiting))
        return false;
    world->ops->protocol_error(
        rank,
        "started a second MPI program, which inherited the rank's identity "
        "while the first was still connected",
        "use MPI_Comm_spawn, or start that program without the PMI_, PMIX_ and "
        "OMPI_ variables",
        world->arg);
    return true;
}

static void world_record_state(struct world *world, int rank,
                               enum client_state state)
{
    world->clients[rank].state = state;
    world->clients[rank].finalize_count += state == CLIENT_FINALIZED;
    world->ops->changed(rank, world->arg);
}

void world_set_state(struct world *world, int rank, enum client_state state)
{
    if (state == CLIENT_ACTIVE && world_refuses_client(world, rank, false))
        return;
    world->clients[rank].uses_pmix |= state == CLIENT_ACTIVE;
    world_record_state(world, rank, state);
}

bool world_admit_client(struct world *world, int rank)
{
    if (world_refuses_client(world, rank, true))
        return false;
    world->clients[rank].uses_pmix = false;
    world_record_state(world, rank, CLIENT_ACTIVE);
    return true;
}

static bool wait_includes(const struct wait *wait, int rank)
{
    if (wait->only_rank >= 0)
        return rank == wait->only_rank;
    return !wait->members || wait->members[rank];
}

void world_begin_wait(struct world *world, struct wait *wait)
{
    bool is_one_rank = wait->only_rank >= 0;
    int end = is_one_rank ? wait->only_rank + 1 : world->plan->rank_count;

    wait->since = timer_now();
    TAILQ_INSERT_TAIL(&world->waits, wait, entry);
    for (int rank = is_one_rank ? wait->only_rank : 0; rank < end; rank++)
        world->clients[rank].has_fenced |= wait_includes(wait, rank);
}

void world_end_wait(struct world *world, struct wait *wait)
{
    TAILQ_REMOVE(&world->waits, wait, entry);
}

bool world_is_waiting(const struct world *world, int rank)
{
    const struct wait *wait = NULL;

    TAILQ_FOREACH (wait, &world->waits, entry) {
        if (wait_includes(wait, rank))
            return true;
    }
    return false;
}
