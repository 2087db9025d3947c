/* Finds the slots, CPUs and GPUs for a step among those that the other worlds
 * leave free.  These functions do no I/O. */
#ifndef PCL_PLAN_STEP_SHARE_H
#define PCL_PLAN_STEP_SHARE_H

#include "plan/free_cpus.h"
#include "plan/step_layout.h"

/* The pointers are borrowed for the call. */
struct step_demand {
    const struct plan_request *plan;
    const struct step_layout *layout;
    const struct apps *apps;
    enum gpu_binding gpus; /* GPU_BIND_NONE reserves no GPUs */
};

/* The part of the allocation that one step holds. */
struct step_share;

/* Return a share for DEMAND, and fill in RANK_MAP, which the caller releases in
 * either case.  Return NULL if DEMAND cannot be met now.  ERROR's status is
 * then 0 if it could be met once the other WORLDS have ended. */
struct step_share *step_share_create(struct running_worlds worlds,
                                     struct step_demand demand,
                                     struct rank_map *rank_map,
                                     struct error *error);
void step_share_destroy(struct step_share *share);

/* Return whether SHARE leaves its CPUs and GPUs free for other worlds. */
bool step_share_overlaps(const struct step_share *share);

/* Add to CPUS those that SHARE holds in the slots where it IS_RUNNING.  Both
 * arrays are indexed by slot. */
void step_share_count_cpus(const struct step_share *share,
                           const bool *is_running, int *cpus);

/* Bind the ranks of PLAN, which was made from the share's rank map, within
 * SHARE.  The result borrows both, and the caller destroys it. */
struct placement *step_share_place(struct step_share *share,
                                   struct running_worlds worlds,
                                   struct placement_request request,
                                   const struct plan *plan);

#endif
