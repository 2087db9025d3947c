/* Share a set of a host's CPUs among ranks.  Pure.
 *
 * Every set here holds indices into hardware->cpus, and not the system's
 * numbers, so that a core's threads are adjacent. */
#ifndef PCL_PLAN_PLACEMENT_CORES_H
#define PCL_PLAN_PLACEMENT_CORES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "host/hardware.h"

struct cpu_request {
    hwloc_bitmap_t preferred; /* the CPUs that it would like best; not empty */
    int node;                 /* what it wants to be near beyond those */
    int want;                 /* threads; lowered if it gets fewer CPUs */
    int least;                /* threads that it will run in any case */
    bool stays_on_preferred; /* with fewer threads, rather than going further */
    bool shares_cores;       /* with other claims, rather than going further */
    hwloc_bitmap_t cpus;     /* empty at first: the result */
};

int cores_count(const struct hardware *hardware, hwloc_const_bitmap_t cpus);

/* Fill in each claim's CPUs from AVAILABLE, which holds every home.  They
 * overlap only if the claims want more than AVAILABLE has. */
void cores_divide(const struct hardware *hardware,
                  hwloc_const_bitmap_t available, struct cpu_request *requests,
                  int count);

#endif
