#include "serve/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/timer.h"

struct world *world_create(const char *name, const char *tag,
                           const struct plan *plan, struct place *const *places,
                           int slot, const struct world_ops *ops, void *arg)
{
    struct world *world = xcalloc(1, sizeof(*world));

    snprintf(world->name, sizeof(world->name), "%s", name);
    snprintf(world->tag, sizeof(world->tag), "%s", tag);
    world->plan = plan;
    world->places = places;
    world->slot = slot;
    world->clients = xcalloc((size_t)plan->rank_count, sizeof(struct client));
    TAILQ_INIT(&world->waits);
    world->ops = ops;
    world->arg = arg;
    return world;
}

void world_destroy(struct world *world)
{
    if (world) {
        free(world->clients);
        free(world);
    }
}

bool world_serves(const struct world *world, int rank)
{
    return plan_server_of(world->plan, rank) == world->slot;
}

void world_set_state(struct world *world, int rank, enum client_state state)
{
    world->clients[rank].state = state;
    world->clients[rank].rounds += state == CLIENT_FINALIZED;
    world->ops->changed(rank, world->arg);
}

void world_note_exit(struct world *world, int rank)
{
    world->clients[rank].has_exited = true;
}

static bool wait_includes(const struct wait *wait, int rank)
{
    if (wait->only_rank >= 0)
        return rank == wait->only_rank;
    return !wait->members || wait->members[rank];
}

void world_begin_wait(struct world *world, struct wait *wait)
{
    bool is_one = wait->only_rank >= 0;
    int end = is_one ? wait->only_rank + 1 : world->plan->rank_count;

    wait->since = timer_now();
    TAILQ_INSERT_TAIL(&world->waits, wait, entry);
    for (int rank = is_one ? wait->only_rank : 0; rank < end; rank++)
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
