/* Computes every rank's CPUs, GPUs and NICs.  The result is a pure function of
 * the plan (which ranks run in which slot), the hosts' hardware and the
 * options.  Each host is handled as a whole, so that two of its slots do not
 * choose the same cores.  docs/placement.md has the rules. */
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
    bool skip_nic_binding; /* leave the choice of NICs to MPI */
    /* The job's fabric, or none to choose one from the hosts' hardware. */
    enum rdma_transport transport;
};

/* The input for one slot.  The pointers are borrowed. */
struct placement_slot {
    int host; /* identifies the host by its lowest slot */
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
    /* The hosts that have ranks, in the order of their first ranks. */
    struct placement_host *hosts;
    int host_count;
};

/* Compute a placement, which borrows PLAN and PLACEMENT_SLOTS.  The caller
 * destroys the result. */
struct placement *
placement_create(const struct placement_request *request,
                 const struct rank_request *counts, const struct plan *plan,
                 const struct placement_slot *placement_slots);
void placement_destroy(struct placement *placement);

const struct resources *
placement_resources_of(const struct placement *placement, int rank);

/* Return the GPU at INDEX among those assigned to RANK. */
const struct gpu *placement_gpu_of(const struct placement *placement, int rank,
                                   size_t index);

/* Return that GPU's node in its host's hardware tree, or -1 if it is
 * unknown. */
int placement_gpu_node(const struct placement *placement, int rank,
                       size_t index);

/* The variables that select NICs for libfabric.  If the user has set any of
 * them, the launcher sets none. */
#define LIBFABRIC_NICS                                                         \
    "FI_VERBS_DEVICE_NAME FI_VERBS_IFACE FI_CXI_DEVICE_NAME "                  \
    "FI_OPX_HFI_SELECT HFI_UNIT"

/* The steps of placement_create(), in order.  Each has its own source file. */
void placement_assign_gpus(struct placement *placement);
void placement_assign_cpus(struct placement *placement,
                           const struct placement_host *host);
void placement_assign_nics(struct placement *placement);

#endif
