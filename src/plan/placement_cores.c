/* Claims with one home are a gang.  Each gang takes a region of the pool, from
 * its home first, and only then do the gangs that are short look further.  A
 * region is dealt out in whole cores if that can be done. */
#include "plan/placement_cores.h"

#include <stdlib.h>

struct gang {
    struct claim **claims;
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

static int64_t gang_need(const struct gang *gang)
{
    int64_t need = 0;

    for (int i = 0; i < gang->count; i++)
        need += gang->claims[i]->want;
    return need;
}

/* Move free CPUs of SOURCE to the region, as far as the quota goes. */
static void gang_take(struct gang *gang, struct sharing *sharing,
                      hwloc_const_bitmap_t source)
{
    int missing = gang->quota - hwloc_bitmap_weight(gang->region);

    BITSET_EACH (cpu, source) {
        if (missing > 0 && bitset_has(sharing->free, cpu)) {
            bitset_remove(sharing->free, cpu);
            bitset_add(gang->region, cpu);
            missing--;
        }
    }
}

/* All of its home, or more if its threads need it or its ranks would share
 * cores; but no more than its fair part of the pool. */
static void gang_settle(struct gang *gang, struct sharing *sharing)
{
    int64_t fair = gang_need(gang) * sharing->supply / sharing->demand;
    int64_t own_cores = gang->claims[0]->shares_cores
                            ? 0
                            : (int64_t)gang->count * sharing->core_size;
    int room = 0;

    BITSET_EACH (cpu, gang->claims[0]->home)
        room += bitset_has(sharing->free, cpu);
    for (int i = 0; i < gang->count; i++) {
        struct claim *claim = gang->claims[i];

        if (claim->stays_home)
            claim->want = (int)most_of(
                claim->least, least_of(claim->want, room / gang->count));
    }
    int64_t quota = least_of(fair, most_of(room, own_cores));
    gang->quota =
        (int)most_of(gang_need(gang), quota - quota % sharing->core_size);
    gang_take(gang, sharing, gang->claims[0]->home);
}

static void gang_spread(struct gang *gang, struct sharing *sharing)
{
    const struct hardware *hardware = sharing->hardware;
    int from = gang->claims[0]->node;
    hwloc_bitmap_t ring = bitset_create();

    for (int node = from; hwloc_bitmap_weight(gang->region) < gang->quota;
         node = hardware->parents[node]) {
        BITSET_EACH (cpu, sharing->free) {
            if (hardware_common_ancestor(hardware, from,
                                         hardware->cpus[cpu].node) == node)
                bitset_add(ring, cpu);
        }
        gang_take(gang, sharing, ring);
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

static void claim_take(struct claim *claim, const struct units *units,
                       int64_t first, int64_t count)
{
    hwloc_bitmap_zero(claim->cpus);
    first = least_of(first, units->count - count);
    for (int i = units->starts[first]; i < units->starts[first + count]; i++)
        bitset_add(claim->cpus, units->cpus[i]);
}

/* Evenly over the region, so that a few ranks have all of its memory channels.
 * Returns whether each claim got what it must have. */
static bool gang_deal(const struct gang *gang, const struct hardware *hardware,
                      bool by_core)
{
    struct units units = units_cut(hardware, gang->region, by_core);
    int64_t need = gang_need(gang);
    int64_t before = 0;
    bool is_enough = true;

    for (int i = 0; i < gang->count; i++) {
        struct claim *claim = gang->claims[i];
        int64_t limit =
            by_core ? (int64_t)claim->want * units.count / need : units.count;

        claim_take(claim, &units, before * units.count / need,
                   least_of(claim->want, limit));
        is_enough &= hwloc_bitmap_weight(claim->cpus) >= claim->least;
        before += claim->want;
    }
    free(units.cpus);
    free(units.starts);
    return is_enough;
}

static void gang_deal_somehow(const struct gang *gang,
                              const struct hardware *hardware)
{
    if (!gang_deal(gang, hardware, true))
        gang_deal(gang, hardware, false);
}

static int cpu_domain(const struct cpu *cpu, bool by_numa)
{
    return by_numa ? cpu->numa : cpu->package;
}

/* Deal each NUMA node or package of the region to the claims whose middles fall
 * in it, so that none straddles two.  Returns false, and must be overruled, if
 * that would cost a claim a CPU or a core of its own. */
static bool gang_deal_by_domain(const struct gang *gang,
                                const struct hardware *hardware, bool by_numa)
{
    struct gang part = {.claims = gang->claims, .region = bitset_create()};
    int64_t size = hwloc_bitmap_weight(gang->region);
    int64_t need = gang_need(gang);
    bool has_cores = need <= cores_count(hardware, gang->region);
    int64_t before = 0;
    int64_t passed = 0;
    bool fits = true;

    BITSET_EACH (cpu, gang->region) {
        int next = hwloc_bitmap_next(gang->region, cpu);

        bitset_add(part.region, cpu);
        passed++;
        if (next >= 0 && cpu_domain(&hardware->cpus[next], by_numa) ==
                             cpu_domain(&hardware->cpus[cpu], by_numa))
            continue;
        while (part.claims + part.count < gang->claims + gang->count &&
               (2 * before + part.claims[part.count]->want) * size <
                   2 * passed * need)
            before += part.claims[part.count++]->want;
        fits &=
            gang_need(&part) <= (has_cores ? cores_count(hardware, part.region)
                                           : hwloc_bitmap_weight(part.region));
        gang_deal_somehow(&part, hardware);
        part = (struct gang){.claims = part.claims + part.count,
                             .region = part.region};
        hwloc_bitmap_zero(part.region);
    }
    hwloc_bitmap_free(part.region);
    return fits;
}

static void gang_finish(struct gang *gang, const struct hardware *hardware)
{
    if (!gang_deal_by_domain(gang, hardware, true) &&
        !gang_deal_by_domain(gang, hardware, false))
        gang_deal_somehow(gang, hardware);
    for (int i = 0; i < gang->count; i++) {
        struct claim *claim = gang->claims[i];

        claim->want = (int)most_of(
            claim->least,
            least_of(claim->want, hwloc_bitmap_weight(claim->cpus)));
    }
    hwloc_bitmap_free(gang->region);
}

/* The smallest homes first, since a larger one may hold them. */
static int claims_compare(const void *left, const void *right)
{
    const struct claim *a = *(const struct claim *const *)left;
    const struct claim *b = *(const struct claim *const *)right;
    int order = hwloc_bitmap_weight(a->home) - hwloc_bitmap_weight(b->home);

    order = order ? order : hwloc_bitmap_compare(a->home, b->home);
    return order ? order : (a > b) - (a < b);
}

/* Returns how many GANGS there are.  They point into SORTED. */
static int gangs_form(struct gang *gangs, struct claim **sorted, int count)
{
    int gang_count = 0;

    qsort(sorted, (size_t)count, sizeof(struct claim *), claims_compare);
    for (int i = 0; i < count; i++) {
        if (i == 0 ||
            !hwloc_bitmap_isequal(sorted[i]->home, sorted[i - 1]->home))
            gangs[gang_count++] =
                (struct gang){.claims = &sorted[i], .region = bitset_create()};
        gangs[gang_count - 1].count++;
    }
    return gang_count;
}

void cores_share(const struct hardware *hardware, hwloc_const_bitmap_t pool,
                 struct claim *claims, int count)
{
    struct claim **sorted = xcalloc((size_t)count, sizeof(struct claim *));
    struct gang *gangs = xcalloc((size_t)count, sizeof(*gangs));
    struct sharing sharing = {hardware, bitset_copy(pool),
                              hwloc_bitmap_weight(pool), 0, 1};
    int64_t cores = most_of(cores_count(hardware, pool), 1);

    sharing.core_size = (int)((sharing.supply + cores - 1) / cores);
    for (int i = 0; i < count; i++) {
        sorted[i] = &claims[i];
        sharing.demand += claims[i].want;
    }
    int gang_count = gangs_form(gangs, sorted, count);
    for (int i = 0; i < gang_count; i++) {
        if (sharing.demand <= sharing.supply)
            gang_settle(&gangs[i], &sharing);
        else
            hwloc_bitmap_copy(gangs[i].region, gangs[i].claims[0]->home);
    }
    for (int i = 0; i < gang_count; i++) {
        gang_spread(&gangs[i], &sharing);
        gang_finish(&gangs[i], hardware);
    }
    hwloc_bitmap_free(sharing.free);
    free(gangs);
    free(sorted);
}
