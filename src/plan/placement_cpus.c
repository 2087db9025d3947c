/* Decides whether a host's ranks are bound to CPUs, and which CPUs each rank
 * prefers.  placement_cores.c then divides the CPUs.  As there, the sets of
 * groups and requests hold indices into hardware->cpus.  Affinity masks and
 * bindings hold OS CPU numbers. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"
#include "plan/placement_cores.h"

/* The ranks of a host whose slots have the same affinity mask. */
struct mask_group {
    struct placement *placement;
    const struct hardware *hardware;
    const struct resources *resources; /* of the first rank's slot */
    hwloc_bitmap_t cpus;
    int *ranks;
    struct cpu_request *requests;
    int count;
};

/* Return the user's OMP_NUM_THREADS, or 1.  If the value is a list, for nested
 * regions, the first item counts. */
static int user_thread_count(const struct resources *resources)
{
    const char *value = strv_getenv(&resources->user_env, "OMP_NUM_THREADS");
    char *first = xstrndup(value ? value : "", value ? strcspn(value, ",") : 0);
    int threads = 1;

    text_to_int(first, 1, INT_MAX, &threads);
    free(first);
    return threads;
}

/* Return the number of CPUs granted to the host's slots that have GROUP's mask,
 * including slots without ranks. */
static int64_t mask_group_granted(const struct mask_group *group)
{
    const struct placement *placement = group->placement;
    const struct plan *plan = placement->plan;
    int host =
        placement->placement_slots[plan->ranks[group->ranks[0]].slot].host;
    int64_t granted = 0;

    for (int i = host; i < plan->slot_count; i++) {
        const struct placement_slot *slot = &placement->placement_slots[i];

        if (slot->host == host &&
            hwloc_bitmap_isequal(slot->resources->mask, group->resources->mask))
            granted += plan->slots[i].inventory->cpus;
    }
    return granted;
}

static bool mask_group_is_whole_host(const struct mask_group *group)
{
    return hwloc_bitmap_weight(group->cpus) == group->hardware->cpu_count;
}

/* Return whether the job has GROUP's CPUs to itself.  Either the mask is no
 * larger than the grant, or the job has all the CPUs that the batch system
 * offers on the host, and that is at least one for each core. */
static bool mask_group_is_owned(const struct mask_group *group)
{
    int size = hwloc_bitmap_weight(group->cpus);
    int offered = group->resources->offered_cpus;
    int64_t granted = mask_group_granted(group);

    return (!mask_group_is_whole_host(group) && granted >= size) ||
           (granted >= (offered ? offered : size) &&
            granted >= cores_count(group->hardware, group->cpus));
}

static int64_t mask_group_demand(const struct mask_group *group)
{
    int64_t demand = 0;

    for (int i = 0; i < group->count; i++) {
        int share = group->placement->bindings[group->ranks[i]]->threads;

        /* A rank with more threads than its share of CPUs never fits. */
        if (user_thread_count(placement_resources_of(group->placement,
                                                     group->ranks[i])) > share)
            return INT64_MAX;
        demand += share;
    }
    return demand;
}

/* Return the reason not to bind GROUP's ranks, or NULL to bind them.  UNUSED is
 * the number of the group's CPUs that no rank is bound to yet. */
static const char *mask_group_why_unbound(const struct mask_group *group,
                                          int unused)
{
    enum cpu_binding mode = group->placement->request.cpus;

    if (mode == BIND_NONE)
        return "not bound, because of --bind-to none";
    if (hwloc_bitmap_iszero(group->cpus))
        return "not bound, since hwloc does not know the slot's CPUs";
    if (mode != BIND_AUTO)
        return NULL;
    if (group->resources->cpu_ownership == CPU_OWNERSHIP_NONE)
        return "not bound outside a batch slot, unless --bind-to is given";
    if (group->resources->cpu_ownership == CPU_OWNERSHIP_GRANTED &&
        !mask_group_is_owned(group))
        return "not bound, since other jobs may run on the same cores";
    if (mask_group_demand(group) > unused)
        return "not bound, since there are more threads than CPUs";
    return NULL;
}

static void preferred_add_nearest(hwloc_bitmap_t preferred,
                                  const struct mask_group *group, int node)
{
    const struct hardware *hardware = group->hardware;
    int best = 0;

    BITSET_EACH (cpu, group->cpus) {
        int ancestor =
            hardware_common_ancestor(hardware, node, hardware->cpus[cpu].node);

        best = ancestor > best ? ancestor : best;
    }
    BITSET_EACH (cpu, group->cpus) {
        if (hardware_common_ancestor(hardware, node,
                                     hardware->cpus[cpu].node) == best)
            bitset_add(preferred, cpu);
    }
}

static struct cpu_request
mask_group_make_request(const struct mask_group *group, int rank)
{
    const struct placement *placement = group->placement;
    const struct rank_binding *binding = placement->bindings[rank];
    int threads = user_thread_count(placement_resources_of(placement, rank));
    struct cpu_request request = {
        .preferred = bitset_create(),
        .want = binding->threads,
        .least = placement->counts.cpus_per_rank || threads > binding->threads
                     ? binding->threads
                     : threads,
        .shares_cores = placement->counts.ranks_per_gpu > 0,
        .cpus = bitset_create(),
    };

    for (size_t i = binding->gpus.count; i-- > 0;) {
        int node = placement_gpu_node(placement, rank, i);

        if (node >= 0) {
            preferred_add_nearest(request.preferred, group, node);
            request.node = node;
        }
    }
    if (request.node == 0)
        hwloc_bitmap_copy(request.preferred, group->cpus);
    return request;
}

/* Return whether ranks with GPUs give up the CPUs that are far from those GPUs.
 * They keep the CPUs if the mask was set aside for their slot, or if a package
 * would be left idle in a job without --per-gpu. */
static bool mask_group_may_drop_far_cpus(const struct mask_group *group,
                                         bool is_whole_host)
{
    const struct cpu *cpus = group->hardware->cpus;
    hwloc_bitmap_t idle = bitset_create();

    BITSET_EACH (cpu, group->cpus)
        bitset_add(idle, cpus[cpu].package);
    for (int i = 0; i < group->count; i++) {
        BITSET_EACH (cpu, group->requests[i].preferred)
            bitset_remove(idle, cpus[cpu].package);
    }
    bool is_balanced = hwloc_bitmap_iszero(idle);
    hwloc_bitmap_free(idle);
    return is_whole_host &&
           (is_balanced || group->placement->counts.ranks_per_gpu);
}

/* Scale the requests down to the CPUs that exist.  Without a batch system,
 * every slot may count all of the host's CPUs as its own. */
static void mask_group_scale_requests(const struct mask_group *group)
{
    int64_t supply = hwloc_bitmap_weight(group->cpus);
    int64_t demand = 0;

    for (int i = 0; i < group->count; i++)
        demand += group->requests[i].want;
    for (int i = 0; i < group->count && demand > supply; i++) {
        struct cpu_request *request = &group->requests[i];
        int share = (int)(request->want * supply / demand);

        request->want = share > request->least ? share : request->least;
    }
}

static const char *cpu_request_reason(const struct cpu_request *request,
                                      int share, enum cpu_binding mode)
{
    if (mode == BIND_NUMA)
        return request->node ? "the NUMA nodes nearest the rank's GPUs"
                             : "NUMA nodes, spread over the host";
    if (!request->node)
        return "spread over the slot's CPUs, whole cores first";
    if (!hwloc_bitmap_isincluded(request->cpus, request->preferred))
        return "as near the rank's GPUs as the other ranks allow";
    return request->stays_on_preferred && request->want < share
               ? "only the CPUs next to the rank's GPUs; use -c for more"
               : "next to the rank's GPUs";
}

static void mask_group_apply_request(const struct mask_group *group,
                                     const struct cpu_request *request,
                                     hwloc_const_bitmap_t mask,
                                     struct rank_binding *binding)
{
    const struct cpu *cpus = group->hardware->cpus;
    enum cpu_binding mode = group->placement->request.cpus;
    hwloc_bitmap_t nodes = bitset_create();

    hwloc_bitmap_zero(binding->cpus);
    BITSET_EACH (cpu, request->cpus) {
        bitset_add(binding->cpus, cpus[cpu].number);
        bitset_add(nodes, cpus[cpu].numa);
    }
    for (int i = 0; mode == BIND_NUMA && i < group->hardware->cpu_count; i++) {
        if (bitset_has(nodes, cpus[i].numa) && bitset_has(mask, cpus[i].number))
            bitset_add(binding->cpus, cpus[i].number);
    }
    hwloc_bitmap_free(nodes);
    binding->is_bound = true;
    binding->cpus_reason = cpu_request_reason(request, binding->threads, mode);
    binding->threads = request->want;
}

/* Bind GROUP's ranks, and remove their CPUs from UNUSED.  AVAILABLE is the
 * number of the group's CPUs in UNUSED.  If that is at least one for each rank,
 * only those CPUs are used. */
static void mask_group_bind(struct mask_group *group, hwloc_bitmap_t unused,
                            int available)
{
    bool is_whole_host = mask_group_is_whole_host(group);

    if (available >= group->count)
        hwloc_bitmap_and(group->cpus, group->cpus, unused);
    for (int i = 0; i < group->count; i++)
        group->requests[i] = mask_group_make_request(group, group->ranks[i]);
    mask_group_scale_requests(group);
    bool may_drop_far_cpus = mask_group_may_drop_far_cpus(group, is_whole_host);
    for (int i = 0; i < group->count; i++)
        group->requests[i].stays_on_preferred =
            may_drop_far_cpus && group->requests[i].node;
    cores_divide(group->hardware, group->cpus, group->requests, group->count);
    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = &group->requests[i];

        mask_group_apply_request(group, request, group->resources->mask,
                                 group->placement->bindings[group->ranks[i]]);
        hwloc_bitmap_andnot(unused, unused, request->cpus);
        hwloc_bitmap_free(request->preferred);
        hwloc_bitmap_free(request->cpus);
    }
}

static void mask_group_place(struct mask_group *group, hwloc_bitmap_t unused)
{
    int available = 0;

    BITSET_EACH (cpu, group->cpus)
        available += bitset_has(unused, cpu);
    const char *why_unbound = mask_group_why_unbound(group, available);
    for (int i = 0; i < group->count; i++)
        group->placement->bindings[group->ranks[i]]->cpus_reason = why_unbound;
    if (!why_unbound)
        mask_group_bind(group, unused, available);
}

/* Fill GROUP with the remaining ranks that have the smallest mask, because they
 * have the least choice.  Return false if no ranks remain. */
static bool mask_group_next(struct mask_group *group,
                            const struct placement_host *host)
{
    group->count = 0;
    for (int i = 0; i < host->rank_count; i++) {
        int rank = host->ranks[i];
        const struct resources *resources =
            placement_resources_of(group->placement, rank);

        if (group->placement->bindings[rank]->cpus_reason)
            continue;
        if (group->count == 0 ||
            hwloc_bitmap_weight(resources->mask) <
                hwloc_bitmap_weight(group->resources->mask)) {
            group->resources = resources;
            group->count = 0;
        }
        if (hwloc_bitmap_isequal(resources->mask, group->resources->mask))
            group->ranks[group->count++] = rank;
    }
    hwloc_bitmap_zero(group->cpus);
    for (int i = 0; group->count > 0 && i < host->hardware->cpu_count; i++) {
        if (bitset_has(group->resources->mask, host->hardware->cpus[i].number))
            bitset_add(group->cpus, i);
    }
    return group->count > 0;
}

/* Return the package that holds all of BINDING's CPUs, or -1 if the rank is
 * unbound or spans packages. */
static int binding_package(const struct rank_binding *binding,
                           const struct hardware *hardware)
{
    int package = -1;

    for (int i = 0; binding->is_bound && i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];

        if (!bitset_has(binding->cpus, cpu->number))
            continue;
        if (package >= 0 && package != cpu->package)
            return -1;
        package = cpu->package;
    }
    return package;
}

static void host_assign_package_ranks(const struct placement *placement,
                                      const struct placement_host *host)
{
    int *counts = xcalloc((size_t)host->hardware->cpu_count, sizeof(int));

    for (int i = 0; i < host->rank_count; i++) {
        struct rank_binding *binding = placement->bindings[host->ranks[i]];
        int package = binding_package(binding, host->hardware);

        if (package >= 0 && package < host->hardware->cpu_count)
            binding->package_rank = counts[package]++;
    }
    free(counts);
}

void placement_assign_cpus(struct placement *placement,
                           const struct placement_host *host)
{
    hwloc_bitmap_t unused = xcheck(hwloc_bitmap_alloc_full());
    struct mask_group group = {
        .placement = placement,
        .hardware = host->hardware,
        .cpus = bitset_create(),
        .ranks = xcalloc((size_t)host->rank_count, sizeof(int)),
        .requests =
            xcalloc((size_t)host->rank_count, sizeof(struct cpu_request)),
    };

    while (mask_group_next(&group, host))
        mask_group_place(&group, unused);
    host_assign_package_ranks(placement, host);
    free(group.requests);
    free(group.ranks);
    hwloc_bitmap_free(group.cpus);
    hwloc_bitmap_free(unused);
}
