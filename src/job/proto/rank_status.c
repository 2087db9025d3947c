#include "job/proto/rank_status.h"

#include <string.h>

static enum rank_status rank_status_of(const struct world *world, int rank)
{
    const struct client *client = &world->clients[rank];

    if (client->has_exited || client->state == CLIENT_FINALIZED)
        return RANK_STATUS_GONE;
    if (client->state == CLIENT_ABSENT)
        return RANK_STATUS_ABSENT;
    return world_is_waiting(world, rank) ? RANK_STATUS_WAITING
                                         : RANK_STATUS_BUSY;
}

void rank_status_pack(const struct world *world, struct buf *out)
{
    const struct plan_slot *slot = &world->plan->slots[world->slot];
    const struct wait *oldest = TAILQ_FIRST(&world->waits);
    size_t rank_count = (size_t)world->plan->rank_count;
    bool is_subset =
        oldest && oldest->members && memchr(oldest->members, false, rank_count);
    hwloc_bitmap_t waiting = bitset_create();

    for (int i = 0; i < slot->rank_count; i++)
        buf_pack_int(out, (int)rank_status_of(world, slot->ranks[i]));
    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world_serves(world, rank) && world_is_waiting(world, rank))
            bitset_add(waiting, rank);
    }
    bitset_pack(waiting, out);
    hwloc_bitmap_free(waiting);
    buf_pack_bytes(out, is_subset ? oldest->members : NULL,
                   is_subset ? rank_count : 0);
}

bool rank_status_is_stalled(const struct world *world, double first_connection,
                            double cutoff)
{
    const struct wait *oldest = TAILQ_FIRST(&world->waits);
    bool seen[RANK_STATUS_COUNT] = {false};

    if (oldest && oldest->since <= cutoff)
        return true;
    /* The ranks may be in MPI_Init's fence, which OpenPMIx does not pass to us
     * until all local ranks have entered it.  Count other slots' ranks only if
     * PMIx is in use: those that use PMI never connect to this slot. */
    for (int rank = 0; rank < world->plan->rank_count; rank++) {
        if (world->plan->ranks[rank].slot == world->slot ||
            (world->has_pmix_client && world_serves(world, rank)))
            seen[rank_status_of(world, rank)] = true;
    }
    return seen[RANK_STATUS_ABSENT] && seen[RANK_STATUS_BUSY] &&
           first_connection <= cutoff;
}
