/* Each rank's slot and program, for a world whose plan does not follow from the
 * options. */
#ifndef PCL_PLAN_RANK_MAP_H
#define PCL_PLAN_RANK_MAP_H

#include "base/buf.h"

/* It owns its arrays. */
struct allotment {
    int rank_count;
    int *slots;  /* by rank */
    int *apps;   /* by rank; from 0, and never lower than the rank before's */
    int *others; /* by slot: the ranks of other worlds there */
};

void allotment_release(struct allotment *allotment);
void allotment_pack(const struct allotment *allotment, int slot_count,
                    struct buf *out);

/* Fills in ALLOTMENT, to be released, even if READER fails. */
void allotment_unpack(struct allotment *allotment, int slot_count,
                      struct reader *reader);

#endif
