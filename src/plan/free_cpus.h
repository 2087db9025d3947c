/* Where is there room for a spawned world, beside those that run?  Pure. */
#ifndef PCL_PLAN_FREE_CPUS_H
#define PCL_PLAN_FREE_CPUS_H

#include "plan/app.h"
#include "plan/placement.h"

/* A world that holds CPUs.  All of it is borrowed. */
struct running_world {
    const struct placement *placement;
    const bool *is_running; /* by slot */
};

/* The first tenant is the job's first world. */
struct running_worlds {
    const struct running_world *items;
    int count;
};

/* Choose a slot for each rank of APPS: one with unused CPUs or, where that is
 * allowed and there is none, each in turn.  RANK_MAP is to be released.  0, or
 * -1 with ERROR set. */
int free_cpus_map(struct running_worlds running_worlds, const struct apps *apps,
                  struct rank_map *rank_map, struct error *error);

/* Place the ranks of PLAN, which is borrowed, off the CPUs that others are
 * pinned to.  If a host has too few of those, none is pinned. */
struct placement *free_cpus_place(struct running_worlds running_worlds,
                                  const struct plan *plan);

#endif
