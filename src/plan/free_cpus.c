#include "plan/free_cpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/bitset.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "plan/step_share.h"

/* The number of ranks in each slot while a spawned world is being mapped.  The
 * arrays are indexed by slot. */
struct cpu_usage {
    const struct inventory *inventories;
    int slot_count;
    const struct rank_request *counts;
    int *held;     /* the CPUs of the running worlds */
    int *load;     /* running ranks, plus the new ranks mapped so far */
    int *new_load; /* the new ranks alone */
};

/* Return how many more ranks SLOT has free CPUs for. */
static int slot_free_ranks(const struct cpu_usage *usage, int slot)
{
    int cost = usage->counts->cpus_per_rank ? usage->counts->cpus_per_rank : 1;
    int left = (usage->inventories[slot].cpus - usage->held[slot]) / cost -
               usage->new_load[slot];

    return left > 0 && usage->new_load[slot] < SLOT_RANKS_MAX ? left : 0;
}

static bool slot_may_oversubscribe(const struct cpu_usage *usage, int slot)
{
    return (usage->counts->oversubscribe ||
            !usage->inventories[slot].cpus_are_granted) &&
           usage->new_load[slot] < SLOT_RANKS_MAX;
}

/* Compare host names.  Either name may lack the domain, and WANTED may end in
 * mpirun's ":SLOTS". */
static bool host_matches(const char *host, const char *wanted)
{
    size_t length = strcspn(wanted, ":");

    if (strncmp(host, wanted, length) == 0)
        return host[length] == '\0' || host[length] == '.';
    return text_starts_with(wanted, host) && wanted[strlen(host)] == '.' &&
           !strchr(host, '.');
}

/* Pick a slot on HOST, or on any host if HOST is NULL: the first with free CPUs
 * or, with OVERSUBSCRIBE, the one with the fewest ranks per CPU.  Return -1 if
 * there is none. */
static int slot_pick(const struct cpu_usage *usage, const char *host,
                     bool oversubscribe)
{
    const struct inventory *slots = usage->inventories;
    int best = -1;

    for (int i = 0; i < usage->slot_count; i++) {
        if (host && !host_matches(slots[i].host, host))
            continue;
        if (!oversubscribe && slot_free_ranks(usage, i) > 0)
            return i;
        if (oversubscribe && slot_may_oversubscribe(usage, i) &&
            (best < 0 || (int64_t)usage->load[i] * slots[best].cpus <
                             (int64_t)usage->load[best] * slots[i].cpus))
            best = i;
    }
    return best;
}

/* Choose a slot for APP's rank INDEX and count the rank there, or return -1.
 * Ranks go round-robin over the hosts that APP names.  Every host is tried for
 * free CPUs before any is oversubscribed. */
static int app_map_rank(const struct cpu_usage *usage, const struct app *app,
                        int index)
{
    size_t count = app->hosts.count ? app->hosts.count : 1;
    int slot = -1;

    for (size_t i = 0; i < 2 * count && slot < 0; i++)
        slot = slot_pick(usage,
                         app->hosts.count
                             ? app->hosts.items[((size_t)index + i) % count]
                             : NULL,
                         i >= count);
    if (slot >= 0) {
        usage->load[slot]++;
        usage->new_load[slot]++;
    }
    return slot;
}

static int app_check_hosts(const struct cpu_usage *usage, const struct app *app,
                           struct error *error)
{
    for (size_t i = 0; i < app->hosts.count; i++) {
        bool is_known = false;

        for (int slot = 0; slot < usage->slot_count; slot++)
            is_known |= host_matches(usage->inventories[slot].host,
                                     app->hosts.items[i]);
        if (!is_known) {
            error_set(error, "the job has no slot on the host '%.100s'",
                      app->hosts.items[i]);
            return error_set_hint(
                error, "name a host that $PCL_HOSTFILE or --dry-run lists");
        }
    }
    return 0;
}

static int app_map_ranks(const struct cpu_usage *usage, const struct app *app,
                         int *slots, int count, struct error *error)
{
    if (app_check_hosts(usage, app, error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        slots[i] = app_map_rank(usage, app, i);
        if (slots[i] < 0) {
            error_set(error, "%s unused CPUs for %d of the %d rank%s of %.100s",
                      app->hosts.count ? "the hosts named have" : "the job has",
                      i, count, text_plural(count), app->argv.items[0]);
            return error_set_hint(
                error, "start fewer ranks with -n, %s, or add --oversubscribe",
                rank_request_hint(usage->counts));
        }
    }
    return 0;
}

/* Fill in COUNTS, the number of ranks of each app, and return the total.  An
 * app without a count gets the CPUs that the others leave, and at least one
 * rank. */
static int64_t apps_count_ranks(const struct cpu_usage *usage,
                                const struct apps *apps, int *counts)
{
    int64_t free_ranks = 0;
    int64_t total = 0;

    for (int i = 0; i < usage->slot_count; i++)
        free_ranks += slot_free_ranks(usage, i);
    for (int i = 0; i < apps->count; i++)
        total += apps->items[i].ranks;
    for (int i = 0; i < apps->count; i++) {
        counts[i] = apps->items[i].ranks;
        if (counts[i] == 0) {
            counts[i] = free_ranks > total ? (int)(free_ranks - total) : 1;
            total += counts[i];
        }
    }
    return total;
}

/* Map the apps that name hosts first, so that the others do not use up those
 * hosts. */
static int apps_map_ranks(const struct cpu_usage *usage,
                          const struct apps *apps, const int *counts,
                          const struct rank_map *rank_map, struct error *error)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0, first = 0; i < apps->count; first += counts[i++]) {
            if ((apps->items[i].hosts.count == 0) != pass)
                continue;
            if (app_map_ranks(usage, &apps->items[i], rank_map->slots + first,
                              counts[i], error) < 0)
                return -1;
            for (int rank = first; rank < first + counts[i]; rank++)
                rank_map->apps[rank] = i;
        }
    }
    return 0;
}

int *running_worlds_count_ranks(struct running_worlds worlds)
{
    int slot_count = worlds.slot_count;
    int *load = xcalloc((size_t)slot_count, sizeof(int));

    for (int i = 0; i < worlds.count; i++) {
        for (int slot = 0; slot < slot_count; slot++) {
            if (worlds.items[i].is_running[slot])
                load[slot] +=
                    worlds.items[i].placement->plan->slots[slot].rank_count;
        }
    }
    return load;
}

int *running_worlds_count_cpus(struct running_worlds worlds)
{
    int *cpus = xcalloc((size_t)worlds.slot_count, sizeof(int));

    for (int i = 0; i < worlds.count; i++) {
        const struct running_world *world = &worlds.items[i];
        int cost = world->placement->counts.cpus_per_rank;

        if (world->share)
            step_share_count_cpus(world->share, world->is_running, cpus);
        for (int slot = 0; !world->share && slot < worlds.slot_count; slot++) {
            if (world->is_running[slot] && cpus[slot] < SLOT_CPUS_MAX)
                cpus[slot] += world->placement->plan->slots[slot].rank_count *
                              (cost ? cost : 1);
        }
    }
    return cpus;
}

int free_cpus_map(struct running_worlds worlds,
                  const struct rank_request *counts, const struct apps *apps,
                  struct rank_map *rank_map, struct error *error)
{
    const struct cpu_usage usage = {
        worlds.inventories,
        worlds.slot_count,
        counts,
        running_worlds_count_cpus(worlds),
        running_worlds_count_ranks(worlds),
        xcalloc((size_t)worlds.slot_count, sizeof(int))};
    int *app_counts = xcalloc((size_t)apps->count, sizeof(int));
    int64_t total = apps_count_ranks(&usage, apps, app_counts);
    int rc = -1;

    *rank_map = (struct rank_map){
        .cpus_per_rank = counts->cpus_per_rank ? counts->cpus_per_rank : 1,
        .others = running_worlds_count_ranks(worlds)};
    if (total > SPAWN_RANKS_MAX) {
        error_set(
            error,
            "the spawn requests %lld ranks, and the limit for one spawn is %d",
            (long long)total, SPAWN_RANKS_MAX);
    } else {
        rank_map->rank_count = (int)total;
        rank_map->slots = xcalloc((size_t)total, sizeof(int));
        rank_map->apps = xcalloc((size_t)total, sizeof(int));
        rc = apps_map_ranks(&usage, apps, app_counts, rank_map, error);
    }
    free(app_counts);
    free(usage.new_load);
    free(usage.load);
    free(usage.held);
    return rc;
}

/* Return, for each host on which PLAN has ranks, the CPUs to which running
 * ranks are bound, and NULL for the other hosts.  The caller frees the sets and
 * the array. */
static hwloc_bitmap_t *worlds_list_bound_cpus(struct running_worlds worlds,
                                              const struct plan *plan)
{
    hwloc_bitmap_t *bound =
        xcalloc((size_t)worlds.slot_count, sizeof(hwloc_bitmap_t));

    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].rank_count > 0 && !bound[worlds.slots[i].host])
            bound[worlds.slots[i].host] = bitset_create();
    }
    for (int i = 0; i < worlds.count; i++) {
        const struct running_world *world = &worlds.items[i];
        const struct placement *placement = world->placement;

        if (world->share && step_share_overlaps(world->share))
            continue;
        for (int rank = 0; rank < placement->plan->rank_count; rank++) {
            int slot = placement->plan->ranks[rank].slot;
            hwloc_bitmap_t cpus = bound[worlds.slots[slot].host];

            if (cpus && placement->bindings[rank]->is_bound &&
                world->is_running[slot])
                hwloc_bitmap_or(cpus, cpus, placement->bindings[rank]->cpus);
        }
    }
    return bound;
}

struct placement *free_cpus_place(struct running_worlds worlds,
                                  struct placement_request request,
                                  const struct rank_request *counts,
                                  const struct plan *plan)
{
    if (worlds.count == 0)
        return placement_create(&request, counts, plan, worlds.slots);

    struct placement_slot *slots =
        xcalloc((size_t)plan->slot_count, sizeof(*slots));
    struct resources *narrowed =
        xcalloc((size_t)plan->slot_count, sizeof(*narrowed));
    hwloc_bitmap_t *bound = worlds_list_bound_cpus(worlds, plan);
    bool fits = true;

    /* A host's slots without ranks are narrowed too, since their grants count
     * towards owning the CPUs only while their masks are equal. */
    for (int i = 0; i < plan->slot_count; i++) {
        slots[i] = worlds.slots[i];
        if (!bound[slots[i].host])
            continue;
        narrowed[i] = *slots[i].resources;
        narrowed[i].mask = bitset_copy(narrowed[i].mask);
        hwloc_bitmap_andnot(narrowed[i].mask, narrowed[i].mask,
                            bound[slots[i].host]);
        slots[i].resources = &narrowed[i];
        fits &=
            hwloc_bitmap_weight(narrowed[i].mask) >= plan->slots[i].rank_count;
    }
    request.cpus = fits ? request.cpus : BIND_NONE;
    struct placement *placement =
        placement_create(&request, counts, plan, fits ? slots : worlds.slots);

    placement->placement_slots = worlds.slots;
    for (int i = 0; i < plan->slot_count; i++) {
        hwloc_bitmap_free(narrowed[i].mask);
        hwloc_bitmap_free(bound[i]);
    }
    free(bound);
    free(narrowed);
    free(slots);
    return placement;
}
