/* How many ranks does each slot get? */
#ifndef PCL_PLAN_RANK_COUNTS_H
#define PCL_PLAN_RANK_COUNTS_H

#include <stdbool.h>

#include "base/error.h"
#include "plan/inventory.h"

/* The user's wishes.  A count of 0 is no wish. */
struct rank_request {
    int ranks;
    int ranks_per_slot;
    int ranks_per_gpu;
    int cpus_per_rank;
    bool oversubscribe;
    bool is_slurm; /* for the wording of a cure */
};

/* How to get more CPUs from the batch system, as in "raise request_cpus". */
const char *rank_request_hint(const struct rank_request *request);

/* Fill in SHARES, one for each of the COUNT SLOTS.  Slot 0 always gets a
 * rank.  0, or -1 with ERROR set if the wishes cannot be met. */
int rank_counts_compute(const struct rank_request *request,
                        const struct inventory *slots, int count, int *shares,
                        struct error *error);

#endif
