#include "plan/step_cost.h"

#include "base/job_limits.h"
#include "plan/placement_cores.h"

static int64_t divide_up(int64_t amount, int64_t parts)
{
    return (amount + parts - 1) / parts;
}

int step_cost_cpus_per_rank(const struct step_cost *cost)
{
    return cost->counts->cpus_per_rank ? cost->counts->cpus_per_rank : 1;
}

bool step_cost_names_gpus(const struct step_cost *cost)
{
    return cost->layout->gpus_per_rank || cost->layout->gpus_per_slot ||
           cost->layout->gpu_count || cost->counts->ranks_per_gpu;
}

static int64_t step_cost_named_gpus(const struct step_cost *cost, int64_t ranks)
{
    const struct step_layout *layout = cost->layout;

    if (layout->gpus_per_rank)
        return ranks * layout->gpus_per_rank;
    if (layout->gpus_per_slot)
        return layout->gpus_per_slot;
    if (cost->counts->ranks_per_gpu)
        return divide_up(ranks, cost->counts->ranks_per_gpu);
    /* A total is divided as the ranks are, to the nearest GPU. */
    int64_t all = cost->rank_count ? cost->rank_count : layout->gpu_count;
    int64_t gpus = (ranks * layout->gpu_count + all / 2) / all;
    return gpus ? gpus : 1;
}

struct slot_amount step_cost_of_ranks(const struct step_cost *cost,
                                      const struct inventory *slot, int ranks)
{
    struct slot_amount amount = {
        .cpus = cost->layout->divides_slots
                    ? slot->cpus
                    : least((int64_t)ranks * step_cost_cpus_per_rank(cost),
                            slot->cpus)};

    if (step_cost_names_gpus(cost)) {
        amount.gpus = least(step_cost_named_gpus(cost, ranks), INT32_MAX);
    } else if (slot->cpus > 0) {
        int64_t share = (int64_t)amount.cpus * slot->gpus / slot->cpus;

        amount.gpus = least(share > ranks ? share : ranks, slot->gpus);
    }
    return amount;
}

int step_cost_room(const struct step_cost *cost, const struct inventory *slot,
                   struct slot_amount held, int factor)
{
    int gpus = slot->gpus - (cost->reserves_gpus ? held.gpus : 0);
    int room = (slot->cpus - held.cpus) / step_cost_cpus_per_rank(cost);
    int low = 0;

    if (held.cpus > 0 && (factor > 0 || cost->layout->divides_slots))
        return 0;
    int high = least(factor ? (int64_t)factor * (room ? room : 1) : room,
                     SLOT_RANKS_MAX);
    /* More ranks never need fewer GPUs, so a binary search finds the most. */
    while (low < high) {
        int middle = (low + high + 1) / 2;

        if (step_cost_of_ranks(cost, slot, middle).gpus <= gpus)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Return how many packages or NUMA nodes a slot of CPUS amounts to.  Its mask
 * may span the host although it was granted only a few cores. */
static int slot_count_domains(const struct placement_slot *slot, int cpus,
                              bool by_numa)
{
    const struct hardware *hardware = slot->hardware;
    hwloc_bitmap_t indexes = bitset_create();
    hwloc_bitmap_t domains = bitset_create();

    for (int i = 0; i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];

        if (bitset_has(slot->resources->mask, cpu->number)) {
            bitset_add(indexes, i);
            bitset_add(domains, by_numa ? cpu->numa : cpu->package);
        }
    }
    int count = hwloc_bitmap_weight(domains);
    int cores = cores_count(hardware, indexes);
    hwloc_bitmap_free(domains);
    hwloc_bitmap_free(indexes);
    return cores ? least(divide_up((int64_t)cpus * count, cores), count) : 1;
}

static int step_cost_limit(const struct step_cost *cost,
                           const struct inventory *inventory,
                           const struct placement_slot *slot)
{
    const struct step_layout *layout = cost->layout;
    int64_t each = layout->ranks_per_numa ? layout->ranks_per_numa
                                          : layout->ranks_per_package;

    if (cost->counts->ranks_per_slot)
        return cost->counts->ranks_per_slot;
    if (cost->counts->ranks_per_gpu)
        return least((int64_t)cost->counts->ranks_per_gpu *
                         (layout->gpus_per_slot ? layout->gpus_per_slot
                                                : inventory->gpus),
                     RANKS_MAX);
    return least(each * slot_count_domains(slot, inventory->cpus,
                                           layout->ranks_per_numa > 0),
                 RANKS_MAX);
}

int *step_cost_limits(const struct step_cost *cost,
                      struct running_worlds worlds)
{
    if (!cost->counts->ranks_per_slot && !cost->counts->ranks_per_gpu &&
        !cost->layout->ranks_per_package && !cost->layout->ranks_per_numa)
        return NULL;
    int *limits = xcalloc((size_t)worlds.slot_count, sizeof(int));

    for (int i = 0; i < worlds.slot_count; i++)
        limits[i] =
            step_cost_limit(cost, &worlds.inventories[i], &worlds.slots[i]);
    return limits;
}
