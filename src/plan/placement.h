/* Every rank's CPUs, GPUs and ports.  A pure function of the plan, the hosts'
 * hardware and the options, made for each host as a whole.  docs/placement.md
 * has the rules. */
#ifndef PCL_PLAN_PLACEMENT_H
#define PCL_PLAN_PLACEMENT_H

#include "host/hardware.h"
#include "plan/binding.h"
#include "plan/plan.h"
#include "plan/resources.h"

enum cpu_binding { BIND_AUTO, BIND_CORE, BIND_NUMA, BIND_NONE };
enum gpu_binding { GPU_BIND_AUTO, GPU_BIND_OWN, GPU_BIND_SLOT, GPU_BIND_NONE };

struct placement_request {
    enum cpu_binding cpus;
    enum gpu_binding gpus;
    bool leave_nics;
};

/* What is known of one slot.  All of it is borrowed. */
struct placement_slot {
    int host; /* the first slot there */
    const struct hardware *hardware;
    const struct resources *resources;
};

struct placement_host {
    const char *name;
    const struct hardware *hardware;
    int *ranks; /* ascending */
    int rank_count;
};

/* Read-only outside src/plan. */
struct placement {
    const struct plan *plan;
    const struct placement_slot *placement_slots; /* by slot */
    struct placement_request request;
    struct rank_request counts;
    struct rank_binding **bindings; /* by rank */
    struct placement_host *hosts;   /* those with ranks, in their order */
    int host_count;
};

/* Borrows PLAN and PLACEMENT_SLOTS. */
struct placement *
placement_create(const struct placement_request *request,
                 const struct rank_request *counts, const struct plan *plan,
                 const struct placement_slot *placement_slots);
void placement_destroy(struct placement *placement);

const struct resources *
placement_resources_of(const struct placement *placement, int rank);

/* The INDEXth of RANK's own GPUs. */
const struct gpu *placement_gpu_of(const struct placement *placement, int rank,
                                   size_t index);

/* Where in its host that GPU is, or -1. */
int placement_gpu_node(const struct placement *placement, int rank,
                       size_t index);

/* The steps, in order; each has its own file. */
void placement_assign_gpus(struct placement *placement);
void placement_assign_cpus(struct placement *placement,
                           const struct placement_host *host);
void placement_assign_nics(struct placement *placement);

#endif
