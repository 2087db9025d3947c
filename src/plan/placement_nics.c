/* Finds the NICs nearest each rank and, where that is safe, sets the variables
 * that make UCX and libfabric use them.  The sets here hold indices into
 * hardware->nics. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"

enum { KIND_NONE = -1 };

/* One rank's nearest NICs. */
struct nearest {
    hwloc_bitmap_t nics;
    /* False if the rank's GPUs or CPUs are nearest to different NICs, or if the
     * CPUs that decide span packages or are not restricted at all. */
    bool has_one_locality;
};

struct nic_choice {
    struct placement *placement;
    /* The kind of NIC that every host with an active NIC has, or KIND_NONE. */
    int kind;
    struct nearest *nearest; /* by rank */
    /* A fabric that is among every rank's nearest NICs, or NULL. */
    const char *fabric;
};

/* Return a bit for each kind of NIC of which HARDWARE has an active one. */
static unsigned host_nic_kinds(const struct hardware *hardware)
{
    unsigned kinds = 0;

    for (int i = 0; i < hardware->nic_count; i++)
        kinds |= (unsigned)hardware->nics[i].is_active
                 << hardware->nics[i].kind;
    return kinds;
}

static int kinds_best(unsigned kinds)
{
    int kind = NIC_INFINIBAND;

    while (kind > KIND_NONE && !(kinds & 1U << kind))
        kind--;
    return kind;
}

/* Return how near NODE the nearest active NIC of KIND is.  Higher is nearer;
 * see hardware_common_ancestor(). */
static int kind_ancestor_depth(const struct hardware *hardware, int kind,
                               int node)
{
    int best = 0;

    for (int i = 0; i < hardware->nic_count; i++) {
        const struct nic *nic = &hardware->nics[i];
        int ancestor = hardware_common_ancestor(hardware, node, nic->node);

        if (nic->is_active && (int)nic->kind == kind && ancestor > best)
            best = ancestor;
    }
    return best;
}

/* Return whether NICs of KIND are nearer than those of OTHER to some GPU, and
 * further from none.  If so, the hosts were built to use KIND for
 * computation. */
static bool kind_is_nearer_gpus(const struct placement *placement, int kind,
                                int other)
{
    bool is_nearer = false;

    for (int i = 0; i < placement->host_count; i++) {
        const struct hardware *hardware = placement->hosts[i].hardware;

        for (int j = 0; j < hardware->gpu_device_count; j++) {
            int node = hardware->gpu_devices[j].node;
            int advantage = kind_ancestor_depth(hardware, kind, node) -
                            kind_ancestor_depth(hardware, other, node);

            if (advantage < 0)
                return false;
            is_nearer |= advantage > 0;
        }
    }
    return is_nearer;
}

/* Return the best kind of NIC that the hosts have in common.  Hosts without an
 * active NIC are ignored: they use TCP, which the variables never exclude. */
static int placement_common_kind(const struct placement *placement)
{
    unsigned common = ~0U;

    for (int i = 0; i < placement->host_count; i++) {
        unsigned kinds = host_nic_kinds(placement->hosts[i].hardware);

        common &= kinds ? kinds : common;
    }
    int best = kinds_best(common);
    for (int kind = best - 1; kind > KIND_NONE; kind--) {
        if (common & 1U << kind && kind_is_nearer_gpus(placement, kind, best))
            best = kind;
    }
    return best;
}

/* Add the active NICs of KIND that are nearest NODE. */
static void nearest_add(struct nearest *nearest,
                        const struct hardware *hardware, int kind, int node)
{
    hwloc_bitmap_t nics = bitset_create();
    int best = kind_ancestor_depth(hardware, kind, node);

    for (int i = 0; i < hardware->nic_count; i++) {
        const struct nic *nic = &hardware->nics[i];

        if (nic->is_active && (int)nic->kind == kind &&
            hardware_common_ancestor(hardware, node, nic->node) == best)
            bitset_add(nics, i);
    }
    if (!hwloc_bitmap_iszero(nearest->nics) &&
        !hwloc_bitmap_isequal(nearest->nics, nics))
        nearest->has_one_locality = false;
    hwloc_bitmap_or(nearest->nics, nearest->nics, nics);
    hwloc_bitmap_free(nics);
}

static void nearest_add_cpus(struct nearest *nearest,
                             const struct hardware *hardware, int kind,
                             const struct rank_binding *binding)
{
    const struct cpu *last = NULL;
    bool may_run_anywhere = true;

    for (int i = 0; i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];

        if (!bitset_has(binding->cpus, cpu->number)) {
            may_run_anywhere = false;
            continue;
        }
        if (last && last->package != cpu->package)
            nearest->has_one_locality = false;
        if (!last || last->core != cpu->core)
            nearest_add(nearest, hardware, kind, cpu->node);
        last = cpu;
    }
    if (may_run_anywhere && !binding->is_bound)
        nearest->has_one_locality = false;
}

static struct nearest nic_choice_find(const struct nic_choice *choice,
                                      const struct hardware *hardware, int rank)
{
    const struct rank_binding *binding = choice->placement->bindings[rank];
    struct nearest nearest = {bitset_create(), true};
    int kind = choice->kind != KIND_NONE ? choice->kind
                                         : kinds_best(host_nic_kinds(hardware));

    if (!host_nic_kinds(hardware))
        return nearest;
    for (size_t i = 0; i < binding->gpus.count; i++) {
        int node = placement_gpu_node(choice->placement, rank, i);

        if (node >= 0)
            nearest_add(&nearest, hardware, kind, node);
    }
    if (hwloc_bitmap_iszero(nearest.nics))
        nearest_add_cpus(&nearest, hardware, kind, binding);
    return nearest;
}

static const struct nic *nic_choice_nics_of(const struct nic_choice *choice,
                                            int rank)
{
    const struct placement *placement = choice->placement;

    return placement->placement_slots[placement->plan->ranks[rank].slot]
        .hardware->nics;
}

static bool nic_choice_all_have(const struct nic_choice *choice,
                                const char *fabric)
{
    for (int rank = 0; rank < choice->placement->plan->rank_count; rank++) {
        const struct nic *nics = nic_choice_nics_of(choice, rank);
        bool has_it = hwloc_bitmap_iszero(choice->nearest[rank].nics);

        BITSET_EACH (nic, choice->nearest[rank].nics)
            has_it |= strcmp(nics[nic].fabric, fabric) == 0;
        if (!has_it)
            return false;
    }
    return true;
}

static const char *nic_choice_common_fabric(const struct nic_choice *choice)
{
    int last = choice->placement->plan->rank_count - 1;
    int rank = 0;

    while (rank < last && hwloc_bitmap_iszero(choice->nearest[rank].nics))
        rank++;
    BITSET_EACH (nic, choice->nearest[rank].nics) {
        const char *fabric = nic_choice_nics_of(choice, rank)[nic].fabric;

        if (choice->kind != KIND_NONE && nic_choice_all_have(choice, fabric))
            return fabric;
    }
    return NULL;
}

/* UCX_NET_DEVICES excludes every device that it does not list.  So list all the
 * nearest NICs, for multi-rail, and the TCP interfaces that wire-up may
 * need. */
static void binding_export_ucx(struct rank_binding *binding,
                               const struct resources *resources)
{
    struct strv devices = {0};

    strv_extend(&devices, binding->nics.items);
    strv_extend(&devices, resources->interfaces.items);
    char *list = strv_join(&devices);
    rank_binding_default(binding, &resources->user_env, "UCX_NET_DEVICES", list,
                         "the nearest NICs, and the TCP interfaces");
    free(list);
    strv_release(&devices);
}

static bool user_selects_libfabric_nic(const struct strv *user_env)
{
    return strv_getenv(user_env, "FI_VERBS_DEVICE_NAME") ||
           strv_getenv(user_env, "FI_VERBS_IFACE") ||
           strv_getenv(user_env, "FI_CXI_DEVICE_NAME") ||
           strv_getenv(user_env, "FI_OPX_HFI_SELECT") ||
           strv_getenv(user_env, "HFI_UNIT");
}

static void binding_export_libfabric(struct rank_binding *binding,
                                     const struct nic *nic)
{
    static const char reason[] = "the nearest NIC";
    const char *unit = strrchr(nic->device, '_');

    rank_binding_set(binding,
                     nic->kind == NIC_SLINGSHOT ? "FI_CXI_DEVICE_NAME"
                                                : "FI_VERBS_DEVICE_NAME",
                     nic->device, reason);
    if (nic->kind == NIC_OMNI_PATH && unit) {
        rank_binding_set(binding, "FI_OPX_HFI_SELECT", unit + 1, reason);
        rank_binding_set(binding, "HFI_UNIT", unit + 1, reason);
    }
}

/* Set the variables that select RANK's NICs, if that is wanted and safe.
 * Return the reason to show in the report. */
static const char *nic_choice_export(const struct nic_choice *choice, int rank,
                                     const struct nic *first)
{
    const struct placement *placement = choice->placement;
    const struct resources *resources = placement_resources_of(placement, rank);
    struct rank_binding *binding = placement->bindings[rank];
    size_t before = binding->variables.count;

    if (placement->request.skip_nic_binding)
        return "left to MPI, because of --nic-bind none or because the job "
               "uses TCP";
    if (!choice->fabric)
        return "left to MPI, since the ranks' nearest NICs are on different "
               "fabrics";
    if (!choice->nearest[rank].has_one_locality)
        return "left to MPI, since the rank is not confined to one part of the "
               "host";
    if (first->kind != NIC_SLINGSHOT)
        binding_export_ucx(binding, resources);
    if (!user_selects_libfabric_nic(&resources->user_env))
        binding_export_libfabric(binding, first);
    if (binding->variables.count == before)
        return "left to your own variables";
    return binding->gpus.count && placement_gpu_node(placement, rank, 0) >= 0
               ? "the active NICs nearest the rank's GPUs"
               : "the active NICs nearest the rank's CPUs";
}

/* List RANK's nearest NICs, starting with the least used one on the job's
 * fabric.  LOADS counts, for each NIC, the ranks that list it first. */
static void nic_choice_assign(const struct nic_choice *choice, int rank,
                              int *loads)
{
    const struct nic *nics = nic_choice_nics_of(choice, rank);
    hwloc_const_bitmap_t nearest = choice->nearest[rank].nics;
    struct rank_binding *binding = choice->placement->bindings[rank];
    int first = -1;

    BITSET_EACH (nic, nearest) {
        if ((!choice->fabric ||
             strcmp(nics[nic].fabric, choice->fabric) == 0) &&
            (first < 0 || loads[nic] < loads[first]))
            first = nic;
    }
    if (first < 0)
        return;
    loads[first]++;
    strv_append(&binding->nics, nics[first].name);
    BITSET_EACH (nic, nearest) {
        if (nic != first)
            strv_append(&binding->nics, nics[nic].name);
    }
    binding->nics_reason = nic_choice_export(choice, rank, &nics[first]);
}

/* Assign the ranks with the fewest nearest NICs first, because they have the
 * least choice. */
static void nic_choice_assign_host(const struct nic_choice *choice,
                                   const struct placement_host *host)
{
    int *loads = xcalloc((size_t)host->hardware->nic_count, sizeof(int));

    for (int choices = 1; choices <= host->hardware->nic_count; choices++) {
        for (int i = 0; i < host->rank_count; i++) {
            if (hwloc_bitmap_weight(choice->nearest[host->ranks[i]].nics) ==
                choices)
                nic_choice_assign(choice, host->ranks[i], loads);
        }
    }
    free(loads);
}

void placement_assign_nics(struct placement *placement)
{
    const struct plan *plan = placement->plan;
    struct nic_choice choice = {
        .placement = placement,
        .kind = placement_common_kind(placement),
        .nearest = xcalloc((size_t)plan->rank_count, sizeof(struct nearest)),
    };

    for (int rank = 0; rank < plan->rank_count; rank++)
        choice.nearest[rank] = nic_choice_find(
            &choice,
            placement->placement_slots[plan->ranks[rank].slot].hardware, rank);
    choice.fabric = nic_choice_common_fabric(&choice);
    for (int i = 0; i < placement->host_count; i++)
        nic_choice_assign_host(&choice, &placement->hosts[i]);
    for (int rank = 0; rank < plan->rank_count; rank++)
        hwloc_bitmap_free(choice.nearest[rank].nics);
    free(choice.nearest);
}
