#include "plan/step_share.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "plan/step_map.h"

/* What a step has in one slot. */
struct share_part {
    int slot;
    int cpus;
    /* Indexes into the slot's GPUs, or NULL if the step may see them all. */
    hwloc_bitmap_t gpu_indexes;
    /* A shallow copy of the slot's resources that owns its list of GPUs. */
    struct resources resources;
};

struct step_share {
    struct rank_request counts;
    bool overlaps;
    struct share_part *parts;
    int part_count;
    struct placement_slot *slots; /* by slot; what the placement borrows */
};

bool step_share_overlaps(const struct step_share *share)
{
    return share->overlaps;
}

void step_share_count_cpus(const struct step_share *share,
                           const bool *is_running, int *cpus)
{
    for (int i = 0; i < share->part_count && !share->overlaps; i++) {
        if (is_running[share->parts[i].slot])
            cpus[share->parts[i].slot] += share->parts[i].cpus;
    }
}

/* Return, for each slot, the indexes of the GPUs that steps hold, or NULL for
 * none.  The caller frees the sets and the array. */
static hwloc_bitmap_t *worlds_list_held_gpus(struct running_worlds worlds)
{
    hwloc_bitmap_t *held =
        xcalloc((size_t)worlds.slot_count, sizeof(hwloc_bitmap_t));

    for (int i = 0; i < worlds.count; i++) {
        const struct step_share *share = worlds.items[i].share;

        for (int j = 0; share && !share->overlaps && j < share->part_count;
             j++) {
            const struct share_part *part = &share->parts[j];

            if (!part->gpu_indexes || !worlds.items[i].is_running[part->slot])
                continue;
            if (!held[part->slot])
                held[part->slot] = bitset_create();
            hwloc_bitmap_or(held[part->slot], held[part->slot],
                            part->gpu_indexes);
        }
    }
    return held;
}

/* The caller frees the result, which is indexed by slot. */
static struct slot_amount *worlds_count_held(struct running_worlds worlds,
                                             const hwloc_bitmap_t *gpus)
{
    struct slot_amount *held =
        xcalloc((size_t)worlds.slot_count, sizeof(*held));
    int *cpus = running_worlds_count_cpus(worlds);

    for (int i = 0; i < worlds.slot_count; i++)
        held[i] = (struct slot_amount){
            cpus[i], gpus[i] ? hwloc_bitmap_weight(gpus[i]) : 0};
    free(cpus);
    return held;
}

/* Give PART COUNT of the slot's GPUs.  Only a step that overlaps the others can
 * need any of those in HELD, which may be NULL. */
static void share_part_take_gpus(struct share_part *part,
                                 const struct resources *resources, int count,
                                 hwloc_const_bitmap_t held)
{
    const struct gpus *gpus = &resources->gpus;

    part->gpu_indexes = bitset_create();
    part->resources = *resources;
    part->resources.gpus = (struct gpus){0};
    for (int i = 0; i < 2 * gpus->count && count > 0; i++) {
        int index = i % gpus->count;

        if ((held && bitset_has(held, index)) == (i >= gpus->count)) {
            bitset_add(part->gpu_indexes, index);
            gpus_append(&part->resources.gpus, &gpus->items[index]);
            count--;
        }
    }
}

/* RANKS has the step's number of ranks in each slot. */
static void step_share_add_parts(struct step_share *share,
                                 struct running_worlds worlds,
                                 const struct step_cost *cost, const int *ranks,
                                 const hwloc_bitmap_t *held_gpus)
{
    bool takes_gpus =
        cost->reserves_gpus && (!share->overlaps || step_cost_names_gpus(cost));
    size_t count = 0;

    for (int i = 0; i < worlds.slot_count; i++)
        count += ranks[i] > 0;
    share->parts = xcalloc(count, sizeof(*share->parts));
    for (int i = 0; i < worlds.slot_count; i++) {
        if (ranks[i] == 0)
            continue;
        struct share_part *part = &share->parts[share->part_count++];
        struct slot_amount amount =
            step_cost_of_ranks(cost, &worlds.inventories[i], ranks[i]);

        part->slot = i;
        part->cpus = amount.cpus;
        if (takes_gpus && amount.gpus > 0)
            share_part_take_gpus(part, worlds.slots[i].resources, amount.gpus,
                                 held_gpus[i]);
    }
}

static int step_capacity(struct running_worlds worlds,
                         const struct step_cost *cost, const int *ranks)
{
    int64_t capacity = 0;

    for (int i = 0; i < worlds.slot_count; i++) {
        int room = worlds.inventories[i].cpus / step_cost_cpus_per_rank(cost);

        capacity += room > ranks[i] ? room : ranks[i];
    }
    return capacity < RANKS_MAX ? (int)capacity : RANKS_MAX;
}

/* Return the share of the ranks in RANK_MAP, and complete that map. */
static struct step_share *step_share_of_map(struct running_worlds worlds,
                                            struct step_demand demand,
                                            const hwloc_bitmap_t *held_gpus,
                                            struct rank_map *rank_map)
{
    const struct step_cost cost = {&demand.plan->counts, demand.layout,
                                   demand.gpus != GPU_BIND_NONE,
                                   rank_map->rank_count};
    struct step_share *share = xcalloc(1, sizeof(*share));
    int *ranks = xcalloc((size_t)worlds.slot_count, sizeof(int));

    for (int rank = 0; rank < rank_map->rank_count; rank++)
        ranks[rank_map->slots[rank]]++;
    share->counts = demand.plan->counts;
    share->overlaps = demand.layout->overlaps;
    step_share_add_parts(share, worlds, &cost, ranks, held_gpus);
    rank_map->cpus_per_rank =
        demand.layout->divides_slots ? 0 : step_cost_cpus_per_rank(&cost);
    rank_map->capacity = step_capacity(worlds, &cost, ranks);
    rank_map->others = running_worlds_count_ranks(worlds);
    free(ranks);
    return share;
}

struct step_share *step_share_create(struct running_worlds worlds,
                                     struct step_demand demand,
                                     struct rank_map *rank_map,
                                     struct error *error)
{
    hwloc_bitmap_t *held_gpus = worlds_list_held_gpus(worlds);
    struct slot_amount *held = worlds_count_held(worlds, held_gpus);
    struct step_share *share = NULL;

    *rank_map = (struct rank_map){0};
    if (step_map_ranks(worlds, demand, held, rank_map, error) == 0)
        share = step_share_of_map(worlds, demand, held_gpus, rank_map);
    for (int i = 0; i < worlds.slot_count; i++)
        hwloc_bitmap_free(held_gpus[i]);
    free(held_gpus);
    free(held);
    return share;
}

void step_share_destroy(struct step_share *share)
{
    if (!share)
        return;
    for (int i = 0; i < share->part_count; i++) {
        hwloc_bitmap_free(share->parts[i].gpu_indexes);
        gpus_release(&share->parts[i].resources.gpus);
    }
    free(share->parts);
    free(share->slots);
    free(share);
}

/* Return, by host, how many of the hardware threads in its slots' masks there
 * are for each CPU that was granted.  The caller frees the result. */
static int *worlds_count_threads_per_cpu(struct running_worlds worlds)
{
    size_t count = (size_t)worlds.slot_count;
    hwloc_bitmap_t *masks = xcalloc(count, sizeof(hwloc_bitmap_t));
    int *cpus = xcalloc(count, sizeof(int));

    for (int i = 0; i < worlds.slot_count; i++) {
        int host = worlds.slots[i].host;

        if (!masks[host])
            masks[host] = bitset_create();
        hwloc_bitmap_or(masks[host], masks[host],
                        worlds.slots[i].resources->mask);
        cpus[host] += worlds.inventories[i].cpus;
    }
    for (size_t host = 0; host < count; host++) {
        int threads = masks[host] ? hwloc_bitmap_weight(masks[host]) : 0;

        cpus[host] =
            cpus[host] && threads > cpus[host] ? threads / cpus[host] : 1;
        hwloc_bitmap_free(masks[host]);
    }
    free(masks);
    return cpus;
}

/* A placement gives whole cores to a few ranks.  Where each hardware thread
 * counts as a CPU, that would leave too few for the steps that start later. */
static void placement_trim_cpus(const struct placement *placement,
                                struct running_worlds worlds)
{
    const struct plan *plan = placement->plan;
    int *threads = worlds_count_threads_per_cpu(worlds);

    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct rank_binding *binding = placement->bindings[rank];
        int host = worlds.slots[plan->ranks[rank].slot].host;
        int most = plan_slot_of(plan, rank)->cpus_per_rank * threads[host];

        while (binding->is_bound && hwloc_bitmap_weight(binding->cpus) > most)
            bitset_remove(binding->cpus, hwloc_bitmap_last(binding->cpus));
    }
    free(threads);
}

struct placement *step_share_place(struct step_share *share,
                                   struct running_worlds worlds,
                                   struct placement_request request,
                                   const struct plan *plan)
{
    if (!share->slots)
        share->slots =
            xcalloc((size_t)worlds.slot_count, sizeof(*share->slots));
    for (int i = 0; i < worlds.slot_count; i++)
        share->slots[i] = worlds.slots[i];
    for (int i = 0; i < share->part_count; i++) {
        const struct share_part *part = &share->parts[i];

        if (part->gpu_indexes)
            share->slots[part->slot].resources = &part->resources;
    }
    worlds.slots = share->slots;
    /* Later steps do not avoid the CPUs of one that overlaps them. */
    if (share->overlaps && request.cpus == BIND_AUTO)
        request.cpus = BIND_NONE;
    struct placement *placement =
        free_cpus_place(worlds, request, &share->counts, plan);
    if (request.cpus != BIND_NUMA && request.cpus != BIND_NONE)
        placement_trim_cpus(placement, worlds);
    return placement;
}
