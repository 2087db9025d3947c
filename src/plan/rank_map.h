/* Each rank's slot and program, for a world whose plan does not follow from the
 * options. */
#ifndef PCL_PLAN_RANK_MAP_H
#define PCL_PLAN_RANK_MAP_H

#include "base/buf.h"

/* It owns its arrays. */
struct rank_map {
    int rank_count;
    int *slots;  /* by rank */
    int *apps;   /* by rank; from 0, and never lower than the rank before's */
    int *others; /* by slot: the ranks of other worlds there */
};

void rank_map_release(struct rank_map *rank_map);
void rank_map_pack(const struct rank_map *rank_map, int slot_count,
                   struct buf *out);

/* Fills in RANK_MAP, to be released, even if READER fails. */
void rank_map_unpack(struct rank_map *rank_map, int slot_count,
                     struct reader *reader);

#endif
