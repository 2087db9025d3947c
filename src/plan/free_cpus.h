/* Finds CPUs for a spawned world (a new MPI_COMM_WORLD) among those that the
 * running worlds leave free.  These functions do no I/O. */
#ifndef PCL_PLAN_FREE_CPUS_H
#define PCL_PLAN_FREE_CPUS_H

#include "plan/app.h"
#include "plan/placement.h"

/* A world whose ranks occupy CPUs.  The pointers are borrowed. */
struct running_world {
    const struct placement *placement;
    const bool *is_running;         /* by slot */
    const struct step_share *share; /* NULL unless it is a step's first world */
};

/* The job's slots, and the worlds that run in them.  The pointers are borrowed.
 */
struct running_worlds {
    const struct inventory *inventories; /* by slot */
    const struct placement_slot *slots;
    int slot_count;
    const struct running_world *items;
    int count;
};

/* Return how many ranks run in each slot, or how many CPUs the worlds hold
 * there.  The caller frees the result. */
int *running_worlds_count_ranks(struct running_worlds worlds);
int *running_worlds_count_cpus(struct running_worlds worlds);

/* Choose a slot for each rank of APPS: the first with free CPUs or, if there is
 * none and COUNTS allows oversubscription, the least loaded.  Return 0, or -1
 * with ERROR set.  The caller sets RANK_MAP's capacity, and releases it in
 * either case. */
int free_cpus_map(struct running_worlds worlds,
                  const struct rank_request *counts, const struct apps *apps,
                  struct rank_map *rank_map, struct error *error);

/* Return a placement of PLAN's ranks that avoids the CPUs to which running
 * ranks are bound.  If that leaves any slot with fewer CPUs than new ranks, no
 * rank is bound.  The result borrows PLAN, and the caller destroys it. */
struct placement *free_cpus_place(struct running_worlds worlds,
                                  struct placement_request request,
                                  const struct rank_request *counts,
                                  const struct plan *plan);

#endif
