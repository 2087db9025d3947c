/* Computes how many ranks each slot gets, from -n, --per-slot, --per-gpu, -c
 * and the slots' sizes.  A slot is one piece of the allocation. */
#ifndef PCL_PLAN_RANK_COUNTS_H
#define PCL_PLAN_RANK_COUNTS_H

#include <stdbool.h>

#include "base/error.h"
#include "batch/batch_ops.h"
#include "plan/inventory.h"

/* The user's options.  A count is 0 if its option was not given. */
struct rank_request {
    int ranks;
    int ranks_per_slot;
    int ranks_per_gpu;
    int cpus_per_rank;
    bool oversubscribe;
    const struct batch_ops *batch; /* for the hints in errors; may be NULL */
};

/* Return a constant phrase on how to get more CPUs from the batch system, such
 * as "raise machine_count or request_cpus". */
const char *rank_request_hint(const struct rank_request *request);

/* Fill in SHARES with the number of ranks of each of the COUNT SLOTS.  Slot 0
 * always gets a rank.  Return 0, or -1 with ERROR set if REQUEST cannot be
 * met. */
int rank_counts_compute(const struct rank_request *request,
                        const struct inventory *slots, int count, int *shares,
                        struct error *error);

#endif
