/* Whether a host's ranks are pinned, and where each would like to be.  cores.c
 * does the sharing, and its sets are of the same kind as those here. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"
#include "plan/placement_cores.h"

/* The ranks of a host whose slots have one affinity mask. */
struct pool {
    struct placement *placement;
    const struct hardware *hardware;
    const struct holdings *holdings; /* of the first */
    hwloc_bitmap_t cpus;
    int *ranks;
    struct claim *claims;
    int count;
};

/* The user's OMP_NUM_THREADS, or 1.  It may be a list, for nested regions. */
static int holdings_threads(const struct holdings *holdings)
{
    const char *value = strv_getenv(&holdings->presets, "OMP_NUM_THREADS");
    char *first = xstrndup(value ? value : "", value ? strcspn(value, ",") : 0);
    int threads = 1;

    text_to_int(first, 1, INT_MAX, &threads);
    free(first);
    return threads;
}

/* By the slots that have the pool's mask, with a rank or not. */
static int64_t pool_granted(const struct pool *pool)
{
    const struct placement *placement = pool->placement;
    const struct plan *plan = placement->plan;
    int host = placement->berths[plan->ranks[pool->ranks[0]].slot].host;
    int64_t granted = 0;

    for (int i = host; i < plan->slot_count; i++) {
        const struct berth *berth = &placement->berths[i];

        if (berth->host == host &&
            hwloc_bitmap_isequal(berth->holdings->mask, pool->holdings->mask))
            granted += plan->slots[i].inventory->cpus;
    }
    return granted;
}

static bool pool_is_whole_host(const struct pool *pool)
{
    return hwloc_bitmap_weight(pool->cpus) == pool->hardware->cpu_count;
}

/* Either the mask is as small as the grant, or the job has all that the batch
 * system offers there, which may be one CPU for each core. */
static bool pool_is_owned(const struct pool *pool)
{
    int size = hwloc_bitmap_weight(pool->cpus);
    int offered = pool->holdings->offered_cpus;
    int64_t granted = pool_granted(pool);

    return (!pool_is_whole_host(pool) && granted >= size) ||
           (granted >= (offered ? offered : size) &&
            granted >= cores_count(pool->hardware, pool->cpus));
}

static int64_t pool_demand(const struct pool *pool)
{
    int64_t demand = 0;

    for (int i = 0; i < pool->count; i++) {
        int share = pool->placement->places[pool->ranks[i]]->threads;

        /* More threads than its share: no room will do. */
        if (holdings_threads(
                placement_holdings_of(pool->placement, pool->ranks[i])) > share)
            return INT64_MAX;
        demand += share;
    }
    return demand;
}

/* Why the pool's ranks are not to be pinned to UNUSED CPUs, or NULL. */
static const char *pool_objection(const struct pool *pool, int unused)
{
    enum cpu_binding binding = pool->placement->request.cpus;

    if (binding == BIND_NONE)
        return "not pinned, by --bind-to none";
    if (hwloc_bitmap_iszero(pool->cpus))
        return "not pinned, since hwloc does not know the slot's CPUs";
    if (binding != BIND_AUTO)
        return NULL;
    if (pool->holdings->tenure == TENURE_NONE)
        return "not pinned outside a batch slot, without --bind-to";
    if (pool->holdings->tenure == TENURE_GRANTED && !pool_is_owned(pool))
        return "not pinned, since other jobs may run on the same cores";
    if (pool_demand(pool) > unused)
        return "not pinned, since there are more threads than CPUs";
    return NULL;
}

static void home_add_nearest(hwloc_bitmap_t home, const struct pool *pool,
                             int node)
{
    const struct hardware *hardware = pool->hardware;
    int best = 0;

    BITSET_EACH (cpu, pool->cpus) {
        int common_ancestor =
            hardware_common_ancestor(hardware, node, hardware->cpus[cpu].node);

        best = common_ancestor > best ? common_ancestor : best;
    }
    BITSET_EACH (cpu, pool->cpus) {
        if (hardware_common_ancestor(hardware, node,
                                     hardware->cpus[cpu].node) == best)
            bitset_add(home, cpu);
    }
}

static struct claim pool_make_claim(const struct pool *pool, int rank)
{
    const struct placement *placement = pool->placement;
    const struct place *place = placement->places[rank];
    int threads = holdings_threads(placement_holdings_of(placement, rank));
    struct claim claim = {
        .home = bitset_create(),
        .want = place->threads,
        .least = placement->share.cpus_per_rank || threads > place->threads
                     ? place->threads
                     : threads,
        .shares_cores = placement->share.ranks_per_gpu > 0,
        .cpus = bitset_create(),
    };

    for (size_t i = place->gpus.count; i-- > 0;) {
        int node = placement_gpu_node(placement, rank, i);

        if (node >= 0) {
            home_add_nearest(claim.home, pool, node);
            claim.node = node;
        }
    }
    if (claim.node == 0)
        hwloc_bitmap_copy(claim.home, pool->cpus);
    return claim;
}

/* A rank with GPUs gives up the CPUs that are far from them, unless they were
 * set aside for its slot, or a package would idle in a job not made for GPUs.
 */
static bool pool_may_stay_home(const struct pool *pool, bool is_whole_host)
{
    const struct cpu *cpus = pool->hardware->cpus;
    hwloc_bitmap_t idle = bitset_create();

    BITSET_EACH (cpu, pool->cpus)
        bitset_add(idle, cpus[cpu].package);
    for (int i = 0; i < pool->count; i++) {
        BITSET_EACH (cpu, pool->claims[i].home)
            bitset_remove(idle, cpus[cpu].package);
    }
    bool is_balanced = hwloc_bitmap_iszero(idle);
    hwloc_bitmap_free(idle);
    return is_whole_host &&
           (is_balanced || pool->placement->share.ranks_per_gpu);
}

/* Slots that no batch system sized may each count all of the CPUs as theirs. */
static void pool_scale_claims(const struct pool *pool)
{
    int64_t supply = hwloc_bitmap_weight(pool->cpus);
    int64_t demand = 0;

    for (int i = 0; i < pool->count; i++)
        demand += pool->claims[i].want;
    for (int i = 0; i < pool->count && demand > supply; i++) {
        struct claim *claim = &pool->claims[i];
        int share = (int)(claim->want * supply / demand);

        claim->want = share > claim->least ? share : claim->least;
    }
}

static const char *claim_reason(const struct claim *claim, int share,
                                enum cpu_binding binding)
{
    if (binding == BIND_NUMA)
        return claim->node ? "the NUMA nodes nearest its GPUs"
                           : "NUMA nodes, spread over the host";
    if (!claim->node)
        return "spread over the slot's CPUs, whole cores first";
    if (!hwloc_bitmap_isincluded(claim->cpus, claim->home))
        return "as near its GPUs as the other ranks left room for";
    return claim->stays_home && claim->want < share
               ? "only those next to its GPUs; -c takes more"
               : "next to its GPUs";
}

static void pool_bind(const struct pool *pool, const struct claim *claim,
                      hwloc_const_bitmap_t mask, struct place *place)
{
    const struct cpu *cpus = pool->hardware->cpus;
    enum cpu_binding binding = pool->placement->request.cpus;
    hwloc_bitmap_t nodes = bitset_create();

    hwloc_bitmap_zero(place->cpus);
    BITSET_EACH (cpu, claim->cpus) {
        bitset_add(place->cpus, cpus[cpu].number);
        bitset_add(nodes, cpus[cpu].numa);
    }
    for (int i = 0; binding == BIND_NUMA && i < pool->hardware->cpu_count;
         i++) {
        if (bitset_has(nodes, cpus[i].numa) && bitset_has(mask, cpus[i].number))
            bitset_add(place->cpus, cpus[i].number);
    }
    hwloc_bitmap_free(nodes);
    place->is_bound = true;
    place->cpus_reason = claim_reason(claim, place->threads, binding);
    place->threads = claim->want;
}

/* Pin the ranks, to UNUSED CPUs if there are enough, and take those out. */
static void pool_pin(struct pool *pool, hwloc_bitmap_t unused, int available)
{
    bool is_whole_host = pool_is_whole_host(pool);

    if (available >= pool->count)
        hwloc_bitmap_and(pool->cpus, pool->cpus, unused);
    for (int i = 0; i < pool->count; i++)
        pool->claims[i] = pool_make_claim(pool, pool->ranks[i]);
    pool_scale_claims(pool);
    bool may_stay_home = pool_may_stay_home(pool, is_whole_host);
    for (int i = 0; i < pool->count; i++)
        pool->claims[i].stays_home = may_stay_home && pool->claims[i].node;
    cores_share(pool->hardware, pool->cpus, pool->claims, pool->count);
    for (int i = 0; i < pool->count; i++) {
        struct claim *claim = &pool->claims[i];

        pool_bind(pool, claim, pool->holdings->mask,
                  pool->placement->places[pool->ranks[i]]);
        hwloc_bitmap_andnot(unused, unused, claim->cpus);
        hwloc_bitmap_free(claim->home);
        hwloc_bitmap_free(claim->cpus);
    }
}

static void pool_place(struct pool *pool, hwloc_bitmap_t unused)
{
    int available = 0;

    BITSET_EACH (cpu, pool->cpus)
        available += bitset_has(unused, cpu);
    const char *objection = pool_objection(pool, available);
    for (int i = 0; i < pool->count; i++)
        pool->placement->places[pool->ranks[i]]->cpus_reason = objection;
    if (!objection)
        pool_pin(pool, unused, available);
}

/* Gather the ranks with the smallest mask of those that have no place yet, as
 * they have the least choice.  Returns whether there are any. */
static bool pool_gather(struct pool *pool, const struct placement_host *host)
{
    pool->count = 0;
    for (int i = 0; i < host->rank_count; i++) {
        int rank = host->ranks[i];
        const struct holdings *holdings =
            placement_holdings_of(pool->placement, rank);

        if (pool->placement->places[rank]->cpus_reason)
            continue;
        if (pool->count == 0 || hwloc_bitmap_weight(holdings->mask) <
                                    hwloc_bitmap_weight(pool->holdings->mask)) {
            pool->holdings = holdings;
            pool->count = 0;
        }
        if (hwloc_bitmap_isequal(holdings->mask, pool->holdings->mask))
            pool->ranks[pool->count++] = rank;
    }
    hwloc_bitmap_zero(pool->cpus);
    for (int i = 0; pool->count > 0 && i < host->hardware->cpu_count; i++) {
        if (bitset_has(pool->holdings->mask, host->hardware->cpus[i].number))
            bitset_add(pool->cpus, i);
    }
    return pool->count > 0;
}

/* The one package that PLACE is bound in, or -1. */
static int place_package(const struct place *place,
                         const struct hardware *hardware)
{
    int package = -1;

    for (int i = 0; place->is_bound && i < hardware->cpu_count; i++) {
        const struct cpu *cpu = &hardware->cpus[i];

        if (!bitset_has(place->cpus, cpu->number))
            continue;
        if (package >= 0 && package != cpu->package)
            return -1;
        package = cpu->package;
    }
    return package;
}

static void host_number_packages(const struct placement *placement,
                                 const struct placement_host *host)
{
    int *counts = xcalloc((size_t)host->hardware->cpu_count, sizeof(int));

    for (int i = 0; i < host->rank_count; i++) {
        struct place *place = placement->places[host->ranks[i]];
        int package = place_package(place, host->hardware);

        if (package >= 0 && package < host->hardware->cpu_count)
            place->package_rank = counts[package]++;
    }
    free(counts);
}

void placement_assign_cpus(struct placement *placement,
                           const struct placement_host *host)
{
    hwloc_bitmap_t unused = xcheck(hwloc_bitmap_alloc_full());
    struct pool pool = {
        .placement = placement,
        .hardware = host->hardware,
        .cpus = bitset_create(),
        .ranks = xcalloc((size_t)host->rank_count, sizeof(int)),
        .claims = xcalloc((size_t)host->rank_count, sizeof(struct claim)),
    };

    while (pool_gather(&pool, host))
        pool_place(&pool, unused);
    host_number_packages(placement, host);
    free(pool.claims);
    free(pool.ranks);
    hwloc_bitmap_free(pool.cpus);
    hwloc_bitmap_free(unused);
}
