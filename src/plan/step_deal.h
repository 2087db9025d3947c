/* Deals a number of a step's ranks to slots whose room is known.  These
 * functions do no I/O. */
#ifndef PCL_PLAN_STEP_DEAL_H
#define PCL_PLAN_STEP_DEAL_H

#include "plan/step_hosts.h"

/* The pointers are borrowed, and the arrays are indexed by slot. */
struct deal {
    const struct step_layout *layout;
    const struct host_slots *hosts;
    int slot_count;
    int ranks;
    int slot_count_max; /* 0 for no limit */
    bool is_oversubscribed;
    const int *rooms;  /* how many ranks of the step each slot can take */
    const int *limits; /* the ranks per slot that were asked for, or NULL */
    int *used;         /* how many ranks of the step each slot has so far */
};

/* Fill in SLOTS with the slot of each of DEAL's ranks, and count them in its
 * USED.  Return false if they do not fit. */
bool deal_ranks(const struct deal *deal, int *slots);

#endif
