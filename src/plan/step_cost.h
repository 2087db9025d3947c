/* Computes what a step's ranks need in one slot, and how many of them a slot
 * can take.  These functions do no I/O. */
#ifndef PCL_PLAN_STEP_COST_H
#define PCL_PLAN_STEP_COST_H

#include "plan/step_share.h"

/* The pointers are borrowed. */
struct step_cost {
    const struct rank_request *counts;
    const struct step_layout *layout;
    bool reserves_gpus;
    int rank_count; /* of the whole step; 0 until it is known */
};

/* An amount of one slot's CPUs and GPUs. */
struct slot_amount {
    int cpus;
    int gpus;
};

/* Return the lesser of two counts, which must fit an int. */
static inline int least(int64_t a, int64_t b)
{
    return (int)(a < b ? a : b);
}

int step_cost_cpus_per_rank(const struct step_cost *cost);

/* Return whether the step says how many GPUs it needs. */
bool step_cost_names_gpus(const struct step_cost *cost);

/* Return what RANKS ranks hold in SLOT.  The CPUs are at most the slot's. */
struct slot_amount step_cost_of_ranks(const struct step_cost *cost,
                                      const struct inventory *slot, int ranks);

/* Return how many ranks SLOT can take while other worlds have HELD.  A FACTOR
 * above 0 allows that many times the ranks that it has CPUs for, but only in a
 * slot that is idle. */
int step_cost_room(const struct step_cost *cost, const struct inventory *slot,
                   struct slot_amount held, int factor);

/* Return the ranks that the step asks for in each slot, or NULL if it does not
 * say.  The caller frees the result. */
int *step_cost_limits(const struct step_cost *cost,
                      struct running_worlds worlds);

#endif
