/* An explicit map from ranks to slots and programs.  Slot 0 sends one for a
 * spawned world (a new MPI_COMM_WORLD), whose layout the other slots cannot
 * compute from the options. */
#ifndef PCL_PLAN_RANK_MAP_H
#define PCL_PLAN_RANK_MAP_H

#include "base/buf.h"

/* The struct owns its arrays. */
struct rank_map {
    int rank_count;
    int *slots;  /* by rank */
    int *apps;   /* by rank; starts at 0 and never decreases */
    int *others; /* by slot: the number of other worlds' ranks */
};

void rank_map_release(struct rank_map *rank_map);
void rank_map_pack(const struct rank_map *rank_map, int slot_count,
                   struct buf *out);

/* Unpack into RANK_MAP, which the caller releases even if READER fails. */
void rank_map_unpack(struct rank_map *rank_map, int slot_count,
                     struct reader *reader);

#endif
