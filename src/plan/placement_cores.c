/* Requests with the same preferred CPUs form a group.  Each group first takes a
 * region of the pool from its preferred CPUs.  Only then do the groups that are
 * still short take CPUs further away.  A region is divided among its requests
 * in whole cores if possible. */
#include "plan/placement_cores.h"

#include <stdlib.h>

struct request_group {
    struct cpu_request **requests;
    int count;
    int quota; /* the number of CPUs that the region should have */
    hwloc_bitmap_t region;
};

struct cpu_pool {
    const struct hardware *hardware;
    hwloc_bitmap_t free;
    int64_t supply; /* CPUs in the pool, free or taken */
    int64_t demand; /* threads that all requests want */
    int core_size;  /* in threads, rounded up */
};

static int64_t min_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t max_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

int cores_count(const struct hardware *hardware, hwloc_const_bitmap_t cpus)
{
    int count = 0;
    int last = -1;

    BITSET_EACH (cpu, cpus) {
        count += hardware->cpus[cpu].core != last;
        last = hardware->cpus[cpu].core;
    }
    return count;
}

static int64_t group_demand(const struct request_group *group)
{
    int64_t demand = 0;

    for (int i = 0; i < group->count; i++)
        demand += group->requests[i]->want;
    return demand;
}

/* Move free CPUs of SOURCE to GROUP's region, up to its quota. */
static void group_take(struct request_group *group, struct cpu_pool *pool,
                       hwloc_const_bitmap_t source)
{
    int missing = group->quota - hwloc_bitmap_weight(group->region);

    BITSET_EACH (cpu, source) {
        if (missing > 0 && bitset_has(pool->free, cpu)) {
            bitset_remove(pool->free, cpu);
            bitset_add(group->region, cpu);
            missing--;
        }
    }
}

/* Set GROUP's quota, and take free preferred CPUs towards it.  The quota is all
 * of those CPUs, or more if the ranks would otherwise share cores, capped at
 * the group's proportional share of the pool.  It is never less than the
 * threads that the group wants. */
static void group_take_preferred(struct request_group *group,
                                 struct cpu_pool *pool)
{
    int64_t fair = group_demand(group) * pool->supply / pool->demand;
    int64_t own_cores = group->requests[0]->shares_cores
                            ? 0
                            : (int64_t)group->count * pool->core_size;
    int room = 0;

    BITSET_EACH (cpu, group->requests[0]->preferred)
        room += bitset_has(pool->free, cpu);
    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];

        if (request->stays_on_preferred)
            request->want = (int)max_of(
                request->least, min_of(request->want, room / group->count));
    }
    int64_t quota = min_of(fair, max_of(room, own_cores));
    group->quota =
        (int)max_of(group_demand(group), quota - quota % pool->core_size);
    group_take(group, pool, group->requests[0]->preferred);
}

/* Fill the rest of GROUP's quota with the nearest free CPUs, walking up the
 * hardware tree. */
static void group_take_nearby(struct request_group *group,
                              struct cpu_pool *pool)
{
    const struct hardware *hardware = pool->hardware;
    int from = group->requests[0]->node;
    hwloc_bitmap_t nearby = bitset_create();

    for (int node = from; hwloc_bitmap_weight(group->region) < group->quota;
         node = hardware->parents[node]) {
        BITSET_EACH (cpu, pool->free) {
            if (hardware_common_ancestor(hardware, from,
                                         hardware->cpus[cpu].node) == node)
                bitset_add(nearby, cpu);
        }
        group_take(group, pool, nearby);
        if (node == 0)
            break;
    }
    hwloc_bitmap_free(nearby);
}

/* A region cut into units, which are cores or single CPUs. */
struct units {
    int *cpus;
    int *starts; /* each unit's index in cpus, and then the end */
    int count;
};

static struct units units_create(const struct hardware *hardware,
                                 hwloc_const_bitmap_t region, bool by_core)
{
    size_t size = (size_t)hwloc_bitmap_weight(region);
    struct units units = {xcalloc(size, sizeof(int)),
                          xcalloc(size + 1, sizeof(int)), 0};
    int length = 0;

    BITSET_EACH (cpu, region) {
        if (length == 0 || !by_core ||
            hardware->cpus[cpu].core !=
                hardware->cpus[units.cpus[length - 1]].core)
            units.starts[units.count++] = length;
        units.cpus[length++] = cpu;
    }
    units.starts[units.count] = length;
    return units;
}

static void cpu_request_take(struct cpu_request *request,
                             const struct units *units, int64_t first,
                             int64_t count)
{
    hwloc_bitmap_zero(request->cpus);
    first = min_of(first, units->count - count);
    for (int i = units->starts[first]; i < units->starts[first + count]; i++)
        bitset_add(request->cpus, units->cpus[i]);
}

/* Spread GROUP's requests evenly over its region, so that even a few ranks use
 * all of its memory channels.  Return whether every request got its minimum. */
static bool group_divide(const struct request_group *group,
                         const struct hardware *hardware, bool by_core)
{
    struct units units = units_create(hardware, group->region, by_core);
    int64_t demand = group_demand(group);
    int64_t before = 0;
    bool is_enough = true;

    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];
        int64_t limit = by_core ? (int64_t)request->want * units.count / demand
                                : units.count;

        cpu_request_take(request, &units, before * units.count / demand,
                         min_of(request->want, limit));
        is_enough &= hwloc_bitmap_weight(request->cpus) >= request->least;
        before += request->want;
    }
    free(units.cpus);
    free(units.starts);
    return is_enough;
}

static void group_divide_cores_or_cpus(const struct request_group *group,
                                       const struct hardware *hardware)
{
    if (!group_divide(group, hardware, true))
        group_divide(group, hardware, false);
}

static int cpu_domain(const struct cpu *cpu, bool by_numa)
{
    return by_numa ? cpu->numa : cpu->package;
}

/* Divide each NUMA node or package of the region among the requests whose
 * midpoints fall in it, so that no rank straddles two.  Return false if that
 * would cost a rank a CPU or a core of its own; the caller must then divide the
 * region another way. */
static bool group_divide_by_domain(const struct request_group *group,
                                   const struct hardware *hardware,
                                   bool by_numa)
{
    struct request_group part = {.requests = group->requests,
                                 .region = bitset_create()};
    int64_t size = hwloc_bitmap_weight(group->region);
    int64_t demand = group_demand(group);
    bool has_cores = demand <= cores_count(hardware, group->region);
    int64_t before = 0;
    int64_t passed = 0;
    bool fits = true;

    BITSET_EACH (cpu, group->region) {
        int next = hwloc_bitmap_next(group->region, cpu);

        bitset_add(part.region, cpu);
        passed++;
        if (next >= 0 && cpu_domain(&hardware->cpus[next], by_numa) ==
                             cpu_domain(&hardware->cpus[cpu], by_numa))
            continue;
        while (part.requests + part.count < group->requests + group->count &&
               (2 * before + part.requests[part.count]->want) * size <
                   2 * passed * demand)
            before += part.requests[part.count++]->want;
        fits &= group_demand(&part) <= (has_cores
                                            ? cores_count(hardware, part.region)
                                            : hwloc_bitmap_weight(part.region));
        group_divide_cores_or_cpus(&part, hardware);
        part = (struct request_group){.requests = part.requests + part.count,
                                      .region = part.region};
        hwloc_bitmap_zero(part.region);
    }
    hwloc_bitmap_free(part.region);
    return fits;
}

static void group_finish(struct request_group *group,
                         const struct hardware *hardware)
{
    if (!group_divide_by_domain(group, hardware, true) &&
        !group_divide_by_domain(group, hardware, false))
        group_divide_cores_or_cpus(group, hardware);
    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];

        request->want = (int)max_of(
            request->least,
            min_of(request->want, hwloc_bitmap_weight(request->cpus)));
    }
    hwloc_bitmap_free(group->region);
}

/* Sort the smallest preferred sets first, because a larger set may contain
 * them. */
static int requests_compare(const void *left, const void *right)
{
    const struct cpu_request *a = *(const struct cpu_request *const *)left;
    const struct cpu_request *b = *(const struct cpu_request *const *)right;
    int order =
        hwloc_bitmap_weight(a->preferred) - hwloc_bitmap_weight(b->preferred);

    order = order ? order : hwloc_bitmap_compare(a->preferred, b->preferred);
    return order ? order : (a > b) - (a < b);
}

/* Fill in GROUPS, which point into SORTED, and return their number. */
static int groups_form(struct request_group *groups,
                       struct cpu_request **sorted, int count)
{
    int group_count = 0;

    qsort(sorted, (size_t)count, sizeof(struct cpu_request *),
          requests_compare);
    for (int i = 0; i < count; i++) {
        if (i == 0 || !hwloc_bitmap_isequal(sorted[i]->preferred,
                                            sorted[i - 1]->preferred))
            groups[group_count++] = (struct request_group){
                .requests = &sorted[i], .region = bitset_create()};
        groups[group_count - 1].count++;
    }
    return group_count;
}

void cores_divide(const struct hardware *hardware,
                  hwloc_const_bitmap_t available, struct cpu_request *requests,
                  int count)
{
    struct cpu_request **sorted =
        xcalloc((size_t)count, sizeof(struct cpu_request *));
    struct request_group *groups = xcalloc((size_t)count, sizeof(*groups));
    struct cpu_pool pool = {hardware, bitset_copy(available),
                            hwloc_bitmap_weight(available), 0, 1};
    int64_t cores = max_of(cores_count(hardware, available), 1);

    pool.core_size = (int)((pool.supply + cores - 1) / cores);
    for (int i = 0; i < count; i++) {
        sorted[i] = &requests[i];
        pool.demand += requests[i].want;
    }
    int group_count = groups_form(groups, sorted, count);
    for (int i = 0; i < group_count; i++) {
        if (pool.demand <= pool.supply)
            group_take_preferred(&groups[i], &pool);
        else
            hwloc_bitmap_copy(groups[i].region,
                              groups[i].requests[0]->preferred);
    }
    for (int i = 0; i < group_count; i++) {
        group_take_nearby(&groups[i], &pool);
        group_finish(&groups[i], hardware);
    }
    hwloc_bitmap_free(pool.free);
    free(groups);
    free(sorted);
}
