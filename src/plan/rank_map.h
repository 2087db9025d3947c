/* The map from a world's ranks to slots and programs.  The leader computes it
 * and sends it to every slot, and each builds the same plan from it. */
#ifndef PCL_PLAN_RANK_MAP_H
#define PCL_PLAN_RANK_MAP_H

#include "base/buf.h"

/* The struct owns its arrays. */
struct rank_map {
    int rank_count;
    int cpus_per_rank; /* 0 to divide each slot's CPUs among its ranks */
    int capacity;      /* MPI_UNIVERSE_SIZE */
    int *slots;        /* by rank */
    int *apps;         /* by rank; no number up to the highest is left out */
    int *others;       /* by slot: the number of other worlds' ranks */
    bool is_spawned;
};

void rank_map_release(struct rank_map *rank_map);

/* The packed size grows with the slots, and not with their ranks, as long as a
 * slot's ranks are consecutive. */
void rank_map_pack(const struct rank_map *rank_map, int slot_count,
                   struct buf *out);

/* Unpack into RANK_MAP, which the caller releases even if READER fails. */
void rank_map_unpack(struct rank_map *rank_map, int slot_count,
                     struct reader *reader);

#endif
