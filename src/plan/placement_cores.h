/* Share a set of a host's CPUs among ranks.  Pure.
 *
 * Every set here holds indices into hardware->cpus, and not the system's
 * numbers, so that a core's threads are adjacent. */
#ifndef PCL_PLAN_PLACEMENT_CORES_H
#define PCL_PLAN_PLACEMENT_CORES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "host/hardware.h"

struct claim {
    hwloc_bitmap_t home; /* the CPUs that it would like best; not empty */
    int node;            /* what it wants to be near beyond those */
    int want;            /* threads; lowered if it gets fewer CPUs */
    int least;           /* threads that it will run in any case */
    bool stays_home;     /* with fewer threads, rather than going further */
    bool shares_cores;   /* with other claims, rather than going further */
    hwloc_bitmap_t cpus; /* empty at first: the result */
};

int cores_count(const struct hardware *hardware, hwloc_const_bitmap_t cpus);

/* Fill in each claim's CPUs from POOL, which holds every home.  They overlap
 * only if the claims want more than POOL has. */
void cores_share(const struct hardware *hardware, hwloc_const_bitmap_t pool,
                 struct claim *claims, int count);

#endif
