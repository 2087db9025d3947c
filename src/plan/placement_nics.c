/* Which ports are nearest each rank, and whether it is safe to say so to UCX
 * and libfabric.  The sets here hold indices into hardware->ports. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"

enum { KIND_NONE = -1 };

/* One rank's nearest ports. */
struct nearest {
    hwloc_bitmap_t nics;
    bool has_one_locality;
};

struct steering {
    struct placement *placement;
    int kind;                /* that all hosts with a port have, or KIND_NONE */
    struct nearest *nearest; /* by rank */
    const char *fabric;      /* that every rank is nearest to, or NULL */
};

/* A bit for each kind of which it has an active port. */
static unsigned hardware_kinds(const struct hardware *hardware)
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

static int hardware_best_common_ancestor(const struct hardware *hardware,
                                         int kind, int node)
{
    int best = 0;

    for (int i = 0; i < hardware->nic_count; i++) {
        const struct nic *nic = &hardware->nics[i];
        int common_ancestor =
            hardware_common_ancestor(hardware, node, nic->node);

        if (nic->is_active && (int)nic->kind == kind && common_ancestor > best)
            best = common_ancestor;
    }
    return best;
}

/* Is KIND nearer than RIVAL to some GPU, and further from none?  Then the hosts
 * were built to compute over it. */
static bool kind_outdoes(const struct placement *placement, int kind, int rival)
{
    bool is_nearer = false;

    for (int i = 0; i < placement->host_count; i++) {
        const struct hardware *hardware = placement->hosts[i].hardware;

        for (int j = 0; j < hardware->gpu_device_count; j++) {
            int node = hardware->gpu_devices[j].node;
            int lead = hardware_best_common_ancestor(hardware, kind, node) -
                       hardware_best_common_ancestor(hardware, rival, node);

            if (lead < 0)
                return false;
            is_nearer |= lead > 0;
        }
    }
    return is_nearer;
}

/* A host without ports has TCP, which we never take away. */
static int placement_common_kind(const struct placement *placement)
{
    unsigned common = ~0U;

    for (int i = 0; i < placement->host_count; i++) {
        unsigned kinds = hardware_kinds(placement->hosts[i].hardware);

        common &= kinds ? kinds : common;
    }
    int best = kinds_best(common);
    for (int kind = best - 1; kind > KIND_NONE; kind--) {
        if (common & 1U << kind && kind_outdoes(placement, kind, best))
            best = kind;
    }
    return best;
}

/* Add the ports of KIND that are nearest NODE. */
static void nearest_add(struct nearest *nearest,
                        const struct hardware *hardware, int kind, int node)
{
    hwloc_bitmap_t nics = bitset_create();
    int best = hardware_best_common_ancestor(hardware, kind, node);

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
                             const struct place *place)
{
    const struct cpu *last = NULL;
    bool may_run_anywhere = true;

    for (int i = 0; i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];

        if (!bitset_has(place->cpus, cpu->number)) {
            may_run_anywhere = false;
            continue;
        }
        if (last && last->package != cpu->package)
            nearest->has_one_locality = false;
        if (!last || last->core != cpu->core)
            nearest_add(nearest, hardware, kind, cpu->node);
        last = cpu;
    }
    if (may_run_anywhere && !place->is_bound)
        nearest->has_one_locality = false;
}

static struct nearest steering_find(const struct steering *steering,
                                    const struct hardware *hardware, int rank)
{
    const struct place *place = steering->placement->places[rank];
    struct nearest nearest = {bitset_create(), true};
    int kind = steering->kind != KIND_NONE
                   ? steering->kind
                   : kinds_best(hardware_kinds(hardware));

    if (!hardware_kinds(hardware))
        return nearest;
    for (size_t i = 0; i < place->gpus.count; i++) {
        int node = placement_gpu_node(steering->placement, rank, i);

        if (node >= 0)
            nearest_add(&nearest, hardware, kind, node);
    }
    if (hwloc_bitmap_iszero(nearest.nics))
        nearest_add_cpus(&nearest, hardware, kind, place);
    return nearest;
}

static const struct nic *steering_nics_of(const struct steering *steering,
                                          int rank)
{
    const struct placement *placement = steering->placement;

    return placement->berths[placement->plan->ranks[rank].slot].hardware->nics;
}

static bool steering_all_have(const struct steering *steering,
                              const char *fabric)
{
    for (int rank = 0; rank < steering->placement->plan->rank_count; rank++) {
        const struct nic *nics = steering_nics_of(steering, rank);
        bool has_it = hwloc_bitmap_iszero(steering->nearest[rank].nics);

        BITSET_EACH (nic, steering->nearest[rank].nics)
            has_it |= strcmp(nics[nic].fabric, fabric) == 0;
        if (!has_it)
            return false;
    }
    return true;
}

static const char *steering_choose_fabric(const struct steering *steering)
{
    int last = steering->placement->plan->rank_count - 1;
    int rank = 0;

    while (rank < last && hwloc_bitmap_iszero(steering->nearest[rank].nics))
        rank++;
    BITSET_EACH (nic, steering->nearest[rank].nics) {
        const char *fabric = steering_nics_of(steering, rank)[nic].fabric;

        if (steering->kind != KIND_NONE && steering_all_have(steering, fabric))
            return fabric;
    }
    return NULL;
}

/* The variable also filters second rails, and the TCP that wire-up may need. */
static void place_tell_ucx(struct place *place, const struct holdings *holdings)
{
    struct strv devices = {0};

    strv_extend(&devices, place->nics.items);
    strv_extend(&devices, holdings->interfaces.items);
    char *list = strv_join(&devices);
    place_default(place, &holdings->presets, "UCX_NET_DEVICES", list,
                  "the nearest ports, and TCP's interfaces");
    free(list);
    strv_release(&devices);
}

static bool presets_choose_for_libfabric(const struct strv *presets)
{
    return strv_getenv(presets, "FI_VERBS_DEVICE_NAME") ||
           strv_getenv(presets, "FI_VERBS_IFACE") ||
           strv_getenv(presets, "FI_CXI_DEVICE_NAME") ||
           strv_getenv(presets, "FI_OPX_HFI_SELECT") ||
           strv_getenv(presets, "HFI_UNIT");
}

static void place_tell_libfabric(struct place *place, const struct nic *nic)
{
    static const char reason[] = "the nearest port";
    const char *unit = strrchr(nic->device, '_');

    place_set(place,
              nic->kind == NIC_SLINGSHOT ? "FI_CXI_DEVICE_NAME"
                                         : "FI_VERBS_DEVICE_NAME",
              nic->device, reason);
    if (nic->kind == NIC_OMNI_PATH && unit) {
        place_set(place, "FI_OPX_HFI_SELECT", unit + 1, reason);
        place_set(place, "HFI_UNIT", unit + 1, reason);
    }
}

/* Tell RANK of its ports, if that is wanted and safe.  Returns the reason. */
static const char *steering_tell(const struct steering *steering, int rank,
                                 const struct nic *first)
{
    const struct placement *placement = steering->placement;
    const struct holdings *holdings = placement_holdings_of(placement, rank);
    struct place *place = placement->places[rank];
    size_t before = place->variables.count;

    if (placement->request.leave_nics)
        return "left to MPI, by --nic-bind none or for TCP";
    if (!steering->fabric)
        return "left to MPI, since the nearest are on different fabrics";
    if (!steering->nearest[rank].has_one_locality)
        return "left to MPI, since the rank has no one locality";
    if (first->kind != NIC_SLINGSHOT)
        place_tell_ucx(place, holdings);
    if (!presets_choose_for_libfabric(&holdings->presets))
        place_tell_libfabric(place, first);
    if (place->variables.count == before)
        return "left to your own variables";
    return place->gpus.count && placement_gpu_node(placement, rank, 0) >= 0
               ? "the active ones nearest its GPUs"
               : "the active ones nearest its CPUs";
}

/* The least LOADS goes first, of those on the job's fabric. */
static void steering_assign(const struct steering *steering, int rank,
                            int *loads)
{
    const struct nic *nics = steering_nics_of(steering, rank);
    hwloc_const_bitmap_t nearest = steering->nearest[rank].nics;
    struct place *place = steering->placement->places[rank];
    int first = -1;

    BITSET_EACH (nic, nearest) {
        if ((!steering->fabric ||
             strcmp(nics[nic].fabric, steering->fabric) == 0) &&
            (first < 0 || loads[nic] < loads[first]))
            first = nic;
    }
    if (first < 0)
        return;
    loads[first]++;
    strv_append(&place->nics, nics[first].name);
    BITSET_EACH (nic, nearest) {
        if (nic != first)
            strv_append(&place->nics, nics[nic].name);
    }
    place->nics_reason = steering_tell(steering, rank, &nics[first]);
}

/* Those with fewer ports to choose from choose first. */
static void steering_assign_host(const struct steering *steering,
                                 const struct placement_host *host)
{
    int *loads = xcalloc((size_t)host->hardware->nic_count, sizeof(int));

    for (int choices = 1; choices <= host->hardware->nic_count; choices++) {
        for (int i = 0; i < host->rank_count; i++) {
            if (hwloc_bitmap_weight(steering->nearest[host->ranks[i]].nics) ==
                choices)
                steering_assign(steering, host->ranks[i], loads);
        }
    }
    free(loads);
}

void placement_assign_nics(struct placement *placement)
{
    const struct plan *plan = placement->plan;
    struct steering steering = {
        .placement = placement,
        .kind = placement_common_kind(placement),
        .nearest = xcalloc((size_t)plan->rank_count, sizeof(struct nearest)),
    };

    for (int rank = 0; rank < plan->rank_count; rank++)
        steering.nearest[rank] = steering_find(
            &steering, placement->berths[plan->ranks[rank].slot].hardware,
            rank);
    steering.fabric = steering_choose_fabric(&steering);
    for (int i = 0; i < placement->host_count; i++)
        steering_assign_host(&steering, &placement->hosts[i]);
    for (int rank = 0; rank < plan->rank_count; rank++)
        hwloc_bitmap_free(steering.nearest[rank].nics);
    free(steering.nearest);
}
