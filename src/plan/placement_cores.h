/* Divides a set of a host's CPUs among ranks.  These functions do no I/O.
 *
 * Every set here holds indices into hardware->cpus rather than OS CPU numbers,
 * so that the hardware threads of a core are adjacent. */
#ifndef PCL_PLAN_PLACEMENT_CORES_H
#define PCL_PLAN_PLACEMENT_CORES_H

#include <stdbool.h>

#include "base/bitset.h"
#include "host/hardware.h"

/* One rank's request for CPUs, and the result. */
struct cpu_request {
    hwloc_bitmap_t preferred; /* the CPUs to take first; not empty */
    /* Further CPUs are taken near this node of the hardware tree. */
    int node;
    int want;  /* threads wanted; lowered if the rank gets fewer CPUs */
    int least; /* threads that the rank runs in any case */
    /* Run fewer threads rather than take CPUs outside the preferred set. */
    bool stays_on_preferred;
    /* Share cores with other ranks rather than leave the preferred set. */
    bool shares_cores;
    hwloc_bitmap_t cpus; /* the result; must be empty on entry */
};

/* Return the number of cores that have a hardware thread in CPUS. */
int cores_count(const struct hardware *hardware, hwloc_const_bitmap_t cpus);

/* Fill in each request's CPUs from AVAILABLE, which must include every
 * preferred set.  The results overlap only if the requests want more CPUs than
 * AVAILABLE has. */
void cores_divide(const struct hardware *hardware,
                  hwloc_const_bitmap_t available, struct cpu_request *requests,
                  int count);

#endif
