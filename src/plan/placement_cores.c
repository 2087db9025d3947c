/* Claims with one home are a gang.  Each gang takes a region of the pool, from
 * its home first, and only then do the gangs that are short look further.  A
 * region is dealt out in whole cores if that can be done. */
#include "plan/placement_cores.h"

#include <stdlib.h>

struct request_group {
    struct cpu_request **requests;
    int count;
    int quota; /* the size that its region is to have */
    hwloc_bitmap_t region;
};

struct sharing {
    const struct hardware *hardware;
    hwloc_bitmap_t free;
    int64_t supply;
    int64_t demand;
    int core_size; /* in threads, rounded up */
};

static int64_t least_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most_of(int64_t a, int64_t b)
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

static int64_t request_group_need(const struct request_group *group)
{
    int64_t need = 0;

    for (int i = 0; i < group->count; i++)
        need += group->requests[i]->want;
    return need;
}

/* Move free CPUs of SOURCE to the region, as far as the quota goes. */
static void request_group_take(struct request_group *group,
                               struct sharing *sharing,
                               hwloc_const_bitmap_t source)
{
    int missing = group->quota - hwloc_bitmap_weight(group->region);

    BITSET_EACH (cpu, source) {
        if (missing > 0 && bitset_has(sharing->free, cpu)) {
            bitset_remove(sharing->free, cpu);
            bitset_add(group->region, cpu);
            missing--;
        }
    }
}

/* All of its home, or more if its threads need it or its ranks would share
 * cores; but no more than its fair part of the pool. */
static void request_group_settle(struct request_group *group,
                                 struct sharing *sharing)
{
    int64_t fair =
        request_group_need(group) * sharing->supply / sharing->demand;
    int64_t own_cores = group->requests[0]->shares_cores
                            ? 0
                            : (int64_t)group->count * sharing->core_size;
    int room = 0;

    BITSET_EACH (cpu, group->requests[0]->preferred)
        room += bitset_has(sharing->free, cpu);
    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];

        if (request->stays_on_preferred)
            request->want = (int)most_of(
                request->least, least_of(request->want, room / group->count));
    }
    int64_t quota = least_of(fair, most_of(room, own_cores));
    group->quota = (int)most_of(request_group_need(group),
                                quota - quota % sharing->core_size);
    request_group_take(group, sharing, group->requests[0]->preferred);
}

static void request_group_spread(struct request_group *group,
                                 struct sharing *sharing)
{
    const struct hardware *hardware = sharing->hardware;
    int from = group->requests[0]->node;
    hwloc_bitmap_t ring = bitset_create();

    for (int node = from; hwloc_bitmap_weight(group->region) < group->quota;
         node = hardware->parents[node]) {
        BITSET_EACH (cpu, sharing->free) {
            if (hardware_common_ancestor(hardware, from,
                                         hardware->cpus[cpu].node) == node)
                bitset_add(ring, cpu);
        }
        request_group_take(group, sharing, ring);
        if (node == 0)
            break;
    }
    hwloc_bitmap_free(ring);
}

/* A region cut into units, which are cores or single CPUs. */
struct units {
    int *cpus;
    int *starts; /* in cpus, and one more at the end */
    int count;
};

static struct units units_cut(const struct hardware *hardware,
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
    first = least_of(first, units->count - count);
    for (int i = units->starts[first]; i < units->starts[first + count]; i++)
        bitset_add(request->cpus, units->cpus[i]);
}

/* Evenly over the region, so that a few ranks have all of its memory channels.
 * Returns whether each claim got what it must have. */
static bool request_group_deal(const struct request_group *group,
                               const struct hardware *hardware, bool by_core)
{
    struct units units = units_cut(hardware, group->region, by_core);
    int64_t need = request_group_need(group);
    int64_t before = 0;
    bool is_enough = true;

    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];
        int64_t limit =
            by_core ? (int64_t)request->want * units.count / need : units.count;

        cpu_request_take(request, &units, before * units.count / need,
                         least_of(request->want, limit));
        is_enough &= hwloc_bitmap_weight(request->cpus) >= request->least;
        before += request->want;
    }
    free(units.cpus);
    free(units.starts);
    return is_enough;
}

static void request_group_deal_somehow(const struct request_group *group,
                                       const struct hardware *hardware)
{
    if (!request_group_deal(group, hardware, true))
        request_group_deal(group, hardware, false);
}

static int cpu_domain(const struct cpu *cpu, bool by_numa)
{
    return by_numa ? cpu->numa : cpu->package;
}

/* Deal each NUMA node or package of the region to the claims whose middles fall
 * in it, so that none straddles two.  Returns false, and must be overruled, if
 * that would cost a claim a CPU or a core of its own. */
static bool request_group_deal_by_domain(const struct request_group *group,
                                         const struct hardware *hardware,
                                         bool by_numa)
{
    struct request_group part = {.requests = group->requests,
                                 .region = bitset_create()};
    int64_t size = hwloc_bitmap_weight(group->region);
    int64_t need = request_group_need(group);
    bool has_cores = need <= cores_count(hardware, group->region);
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
                   2 * passed * need)
            before += part.requests[part.count++]->want;
        fits &= request_group_need(&part) <=
                (has_cores ? cores_count(hardware, part.region)
                           : hwloc_bitmap_weight(part.region));
        request_group_deal_somehow(&part, hardware);
        part = (struct request_group){.requests = part.requests + part.count,
                                      .region = part.region};
        hwloc_bitmap_zero(part.region);
    }
    hwloc_bitmap_free(part.region);
    return fits;
}

static void request_group_finish(struct request_group *group,
                                 const struct hardware *hardware)
{
    if (!request_group_deal_by_domain(group, hardware, true) &&
        !request_group_deal_by_domain(group, hardware, false))
        request_group_deal_somehow(group, hardware);
    for (int i = 0; i < group->count; i++) {
        struct cpu_request *request = group->requests[i];

        request->want = (int)most_of(
            request->least,
            least_of(request->want, hwloc_bitmap_weight(request->cpus)));
    }
    hwloc_bitmap_free(group->region);
}

/* The smallest homes first, since a larger one may hold them. */
static int requests_compare(const void *left, const void *right)
{
    const struct cpu_request *a = *(const struct cpu_request *const *)left;
    const struct cpu_request *b = *(const struct cpu_request *const *)right;
    int order =
        hwloc_bitmap_weight(a->preferred) - hwloc_bitmap_weight(b->preferred);

    order = order ? order : hwloc_bitmap_compare(a->preferred, b->preferred);
    return order ? order : (a > b) - (a < b);
}

/* Returns how many GANGS there are.  They point into SORTED. */
static int gangs_form(struct request_group *gangs, struct cpu_request **sorted,
                      int count)
{
    int request_group_count = 0;

    qsort(sorted, (size_t)count, sizeof(struct cpu_request *),
          requests_compare);
    for (int i = 0; i < count; i++) {
        if (i == 0 || !hwloc_bitmap_isequal(sorted[i]->preferred,
                                            sorted[i - 1]->preferred))
            gangs[request_group_count++] = (struct request_group){
                .requests = &sorted[i], .region = bitset_create()};
        gangs[request_group_count - 1].count++;
    }
    return request_group_count;
}

void cores_divide(const struct hardware *hardware,
                  hwloc_const_bitmap_t available, struct cpu_request *requests,
                  int count)
{
    struct cpu_request **sorted =
        xcalloc((size_t)count, sizeof(struct cpu_request *));
    struct request_group *gangs = xcalloc((size_t)count, sizeof(*gangs));
    struct sharing sharing = {hardware, bitset_copy(available),
                              hwloc_bitmap_weight(available), 0, 1};
    int64_t cores = most_of(cores_count(hardware, available), 1);

    sharing.core_size = (int)((sharing.supply + cores - 1) / cores);
    for (int i = 0; i < count; i++) {
        sorted[i] = &requests[i];
        sharing.demand += requests[i].want;
    }
    int request_group_count = gangs_form(gangs, sorted, count);
    for (int i = 0; i < request_group_count; i++) {
        if (sharing.demand <= sharing.supply)
            request_group_settle(&gangs[i], &sharing);
        else
            hwloc_bitmap_copy(gangs[i].region, gangs[i].requests[0]->preferred);
    }
    for (int i = 0; i < request_group_count; i++) {
        request_group_spread(&gangs[i], &sharing);
        request_group_finish(&gangs[i], hardware);
    }
    hwloc_bitmap_free(sharing.free);
    free(gangs);
    free(sorted);
}
