/* Where is there room for a spawned world, beside those that run?  Pure. */
#ifndef PCL_PLAN_FREE_CPUS_H
#define PCL_PLAN_FREE_CPUS_H

#include "plan/app.h"
#include "plan/placement.h"

/* A world that holds CPUs.  All of it is borrowed. */
struct tenant {
    const struct placement *placement;
    const bool *is_running; /* by slot */
};

/* The first tenant is the job's first world. */
struct tenants {
    const struct tenant *items;
    int count;
};

/* Choose a slot for each rank of APPS: one with unused CPUs or, where that is
 * allowed and there is none, each in turn.  ALLOTMENT is to be released.  0, or
 * -1 with ERROR set. */
int room_allot(struct tenants tenants, const struct apps *apps,
               struct allotment *allotment, struct error *error);

/* Place the ranks of PLAN, which is borrowed, off the CPUs that others are
 * pinned to.  If a host has too few of those, none is pinned. */
struct placement *room_place(struct tenants tenants, const struct plan *plan);

#endif
