/* Finds the NICs nearest each rank and, where that is safe, sets the variables
 * that make UCX and libfabric use them.  The sets here hold indices into
 * hardware->nics. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/nic_filter.h"
#include "plan/placement.h"

/* One rank's nearest NICs. */
struct nearest {
    hwloc_bitmap_t nics;
    /* False if the rank's GPUs or CPUs are nearest to different NICs, or if the
     * CPUs that decide span packages or are not restricted at all. */
    bool has_one_locality;
};

struct nic_choice {
    struct placement *placement;
    /* The transport is none if the hosts have no transport in common. */
    struct nic_filter filter;
    struct nearest *nearest; /* by rank */
    /* A fabric that is among every rank's nearest NICs, or NULL. */
    const char *fabric;
    /* Every host has a NIC on that fabric that the verbs provider can use. */
    bool has_verbs;
};

/* Add the NICs that are nearest NODE, of those that FILTER admits. */
static void nearest_add(struct nearest *nearest,
                        const struct hardware *hardware,
                        const struct nic_filter *filter, int node)
{
    hwloc_bitmap_t nics = bitset_create();
    int best = 0;

    for (int i = 0; i < hardware->nic_count; i++) {
        int ancestor =
            hardware_common_ancestor(hardware, node, hardware->nics[i].node);

        if (ancestor < best || !nic_filter_admits(filter, hardware, i))
            continue;
        if (ancestor > best)
            hwloc_bitmap_zero(nics);
        best = ancestor;
        bitset_add(nics, i);
    }
    if (!hwloc_bitmap_iszero(nearest->nics) &&
        !hwloc_bitmap_isequal(nearest->nics, nics))
        nearest->has_one_locality = false;
    hwloc_bitmap_or(nearest->nics, nearest->nics, nics);
    hwloc_bitmap_free(nics);
}

static void nearest_add_cpus(struct nearest *nearest,
                             const struct hardware *hardware,
                             const struct nic_filter *filter,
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
            nearest_add(nearest, hardware, filter, cpu->node);
        last = cpu;
    }
    if (may_run_anywhere && !binding->is_bound)
        nearest->has_one_locality = false;
}

static const struct hardware *
placement_hardware_of(const struct placement *placement, int rank)
{
    return placement->placement_slots[placement->plan->ranks[rank].slot]
        .hardware;
}

/* The caller frees the result's set. */
static struct nearest nearest_find(const struct placement *placement, int rank,
                                   struct nic_filter filter)
{
    const struct hardware *hardware = placement_hardware_of(placement, rank);
    const struct rank_binding *binding = placement->bindings[rank];
    struct nearest nearest = {bitset_create(), true};

    if (!host_has_usable_nic(hardware))
        return nearest;
    if (filter.transport == RDMA_TRANSPORT_NONE)
        filter.transport = host_preferred_transport(hardware);
    for (size_t i = 0; i < binding->gpus.count; i++) {
        int node = placement_gpu_node(placement, rank, i);

        if (node >= 0)
            nearest_add(&nearest, hardware, &filter, node);
    }
    if (hwloc_bitmap_iszero(nearest.nics))
        nearest_add_cpus(&nearest, hardware, &filter, binding);
    return nearest;
}

static const struct nic *nic_choice_nics_of(const struct nic_choice *choice,
                                            int rank)
{
    return placement_hardware_of(choice->placement, rank)->nics;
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

        if (choice->filter.transport != RDMA_TRANSPORT_NONE &&
            nic_choice_all_have(choice, fabric))
            return fabric;
    }
    return NULL;
}

static struct nic_filter
nic_choice_verbs_filter(const struct nic_choice *choice)
{
    struct nic_filter filter = choice->filter;

    filter.fabric = choice->fabric;
    return filter;
}

/* The verbs provider uses one device, so selecting one on only some hosts could
 * put the ranks on different fabrics. */
static bool nic_choice_has_verbs(const struct nic_choice *choice)
{
    const struct nic_filter filter = nic_choice_verbs_filter(choice);

    for (int i = 0; i < choice->placement->host_count; i++) {
        const struct hardware *hardware = choice->placement->hosts[i].hardware;

        if (host_has_usable_nic(hardware) &&
            nic_filter_best_rate(&filter, hardware) < 0)
            return false;
    }
    return true;
}

/* UCX_NET_DEVICES excludes every device that it does not list.  So list all the
 * nearest NICs that UCX can drive, for multi-rail, and the TCP interfaces that
 * wire-up may need. */
static void nic_choice_export_ucx(const struct nic_choice *choice, int rank,
                                  int first)
{
    const struct resources *resources =
        placement_resources_of(choice->placement, rank);
    const struct nic *nics = nic_choice_nics_of(choice, rank);
    struct strv devices = {0};

    if (rdma_port_has_ucx(&nics[first].port))
        strv_append(&devices, nics[first].port.name);
    BITSET_EACH (nic, choice->nearest[rank].nics) {
        if (nic != first && rdma_port_has_ucx(&nics[nic].port))
            strv_append(&devices, nics[nic].port.name);
    }
    if (devices.count == 0)
        return;
    strv_extend(&devices, resources->interfaces.items);
    char *list = strv_join(&devices);
    rank_binding_default(choice->placement->bindings[rank],
                         &resources->user_env, "UCX_NET_DEVICES", list,
                         "the nearest NICs, and the TCP interfaces");
    free(list);
    strv_release(&devices);
}

static bool user_selects_libfabric_nic(const struct strv *user_env)
{
    struct strv names = {0};
    bool selects = false;

    strv_split(&names, LIBFABRIC_NICS, " ");
    for (size_t i = 0; i < names.count; i++)
        selects |= strv_getenv(user_env, names.items[i]) != NULL;
    strv_release(&names);
    return selects;
}

/* Select the NIC FIRST, or else the nearest one that the provider can use. */
static void nic_choice_export_verbs(const struct nic_choice *choice, int rank,
                                    int first)
{
    static const char reason[] = "the nearest NIC with an IP address";
    const struct hardware *hardware =
        placement_hardware_of(choice->placement, rank);
    struct rank_binding *binding = choice->placement->bindings[rank];
    struct nearest nearest =
        nearest_find(choice->placement, rank, nic_choice_verbs_filter(choice));
    const struct nic *nic =
        &hardware->nics[bitset_has(nearest.nics, first)
                            ? first
                            : hwloc_bitmap_first(nearest.nics)];

    rank_binding_set(binding, "FI_VERBS_DEVICE_NAME", nic->port.device, reason);
    if (nic_name_is_ambiguous(nic, hardware))
        rank_binding_set(binding, "FI_VERBS_IFACE", nic->port.interface,
                         "the NIC's name is a prefix of another's");
    hwloc_bitmap_free(nearest.nics);
}

/* PSM2 and OPX themselves find unit N as the device hfi1_N, so a renamed device
 * has no unit number. */
static void nic_choice_export_libfabric(const struct nic_choice *choice,
                                        int rank, int first)
{
    static const char reason[] = "the nearest NIC";
    static const char unit_prefix[] = "hfi1_";
    const struct rdma_port *port =
        &nic_choice_nics_of(choice, rank)[first].port;
    struct rank_binding *binding = choice->placement->bindings[rank];

    if (choice->has_verbs)
        nic_choice_export_verbs(choice, rank, first);
    if (port->transport == RDMA_SLINGSHOT)
        rank_binding_set(binding, "FI_CXI_DEVICE_NAME", port->device, reason);
    if (port->transport == RDMA_OMNI_PATH &&
        text_starts_with(port->device, unit_prefix)) {
        const char *unit = port->device + strlen(unit_prefix);

        rank_binding_set(binding, "FI_OPX_HFI_SELECT", unit, reason);
        rank_binding_set(binding, "HFI_UNIT", unit, reason);
    }
}

/* Return whether the verbs provider, left to itself, could take a NIC for RANK
 * that is not on the job's fabric.  Unlike UCX, it does not compare rates. */
static bool nic_choice_needs_verbs(const struct nic_choice *choice, int rank)
{
    const struct hardware *hardware =
        placement_hardware_of(choice->placement, rank);
    const struct nic_filter filter = nic_choice_verbs_filter(choice);

    for (int i = 0; i < hardware->nic_count && choice->has_verbs; i++) {
        if (hardware->nics[i].port.state == RDMA_USABLE &&
            !nic_filter_admits(&filter, hardware, i))
            return true;
    }
    return false;
}

/* Set the variables that select RANK's NICs, if that is wanted and safe.
 * Return the reason to show in the report. */
static const char *nic_choice_export(const struct nic_choice *choice, int rank,
                                     int first)
{
    const struct placement *placement = choice->placement;
    const struct resources *resources = placement_resources_of(placement, rank);
    struct rank_binding *binding = placement->bindings[rank];
    size_t before = binding->variables.count;
    bool has_own_libfabric = user_selects_libfabric_nic(&resources->user_env);

    if (placement->request.skip_nic_binding)
        return "left to MPI, because of --nic-bind none or because the job "
               "uses TCP";
    if (!choice->fabric)
        return "left to MPI, since the ranks' nearest NICs are on different "
               "fabrics";
    if (!choice->nearest[rank].has_one_locality && !has_own_libfabric &&
        nic_choice_needs_verbs(choice, rank)) {
        nic_choice_export_verbs(choice, rank, first);
        return "any on the job's fabric, since the rank is not confined to one "
               "part of the host";
    }
    if (!choice->nearest[rank].has_one_locality)
        return "left to MPI, since the rank is not confined to one part of the "
               "host";
    nic_choice_export_ucx(choice, rank, first);
    if (!has_own_libfabric)
        nic_choice_export_libfabric(choice, rank, first);
    if (binding->variables.count == before)
        return has_own_libfabric ||
                       strv_getenv(&resources->user_env, "UCX_NET_DEVICES")
                   ? "left to your own variables"
                   : "left to MPI, since no variable can select these NICs";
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
    strv_append(&binding->nics, nics[first].port.name);
    BITSET_EACH (nic, nearest) {
        if (nic != first)
            strv_append(&binding->nics, nics[nic].port.name);
    }
    binding->nics_reason = nic_choice_export(choice, rank, first);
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
        .filter = nic_filter_choose(placement),
        .nearest = xcalloc((size_t)plan->rank_count, sizeof(struct nearest)),
    };

    for (int rank = 0; rank < plan->rank_count; rank++)
        choice.nearest[rank] = nearest_find(placement, rank, choice.filter);
    choice.fabric = nic_choice_common_fabric(&choice);
    choice.has_verbs = choice.fabric && nic_choice_has_verbs(&choice);
    for (int i = 0; i < placement->host_count; i++)
        nic_choice_assign_host(&choice, &placement->hosts[i]);
    for (int rank = 0; rank < plan->rank_count; rank++)
        hwloc_bitmap_free(choice.nearest[rank].nics);
    free(choice.nearest);
}
