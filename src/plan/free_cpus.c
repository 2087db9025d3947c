#include "plan/free_cpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/bitset.h"
#include "base/job_limits.h"
#include "base/text.h"

/* The arrays are by slot. */
struct free_cpus {
    const struct plan *plan; /* the first world's */
    const struct rank_request *counts;
    int *load; /* ranks that run, or have been allotted */
    int *new_load;
};

static int free_cpus_vacancy(const struct free_cpus *free_cpus, int slot)
{
    int cost =
        free_cpus->counts->cpus_per_rank ? free_cpus->counts->cpus_per_rank : 1;
    int left =
        free_cpus->plan->inventories[slot].cpus / cost - free_cpus->load[slot];

    return left > 0 && free_cpus->new_load[slot] < SLOT_RANKS_MAX ? left : 0;
}

static bool free_cpus_may_crowd(const struct free_cpus *free_cpus, int slot)
{
    return (free_cpus->counts->oversubscribe ||
            !free_cpus->plan->inventories[slot].cpus_are_granted) &&
           free_cpus->new_load[slot] < SLOT_RANKS_MAX;
}

/* Either may lack the domain, and WANTED may end in mpirun's ":SLOTS". */
static bool host_answers_to(const char *host, const char *wanted)
{
    size_t length = strcspn(wanted, ":");

    if (strncmp(host, wanted, length) == 0)
        return host[length] == '\0' || host[length] == '.';
    return text_starts_with(wanted, host) && wanted[strlen(host)] == '.' &&
           !strchr(host, '.');
}

/* Of the slots on HOST, or on any if it is NULL: the first with a vacancy, or
 * if CROWDING the least loaded.  -1 if there is none. */
static int free_cpus_pick(const struct free_cpus *free_cpus, const char *host,
                          bool crowding)
{
    const struct inventory *slots = free_cpus->plan->inventories;
    int best = -1;

    for (int i = 0; i < free_cpus->plan->slot_count; i++) {
        if (host && !host_answers_to(slots[i].host, host))
            continue;
        if (!crowding && free_cpus_vacancy(free_cpus, i) > 0)
            return i;
        if (crowding && free_cpus_may_crowd(free_cpus, i) &&
            (best < 0 || (int64_t)free_cpus->load[i] * slots[best].cpus <
                             (int64_t)free_cpus->load[best] * slots[i].cpus))
            best = i;
    }
    return best;
}

/* The app's INDEXth rank.  The hosts that it names take turns. */
static int free_cpus_take(const struct free_cpus *free_cpus,
                          const struct app *app, int index)
{
    size_t count = app->hosts.count ? app->hosts.count : 1;
    int slot = -1;

    for (size_t i = 0; i < 2 * count && slot < 0; i++)
        slot = free_cpus_pick(
            free_cpus,
            app->hosts.count ? app->hosts.items[((size_t)index + i) % count]
                             : NULL,
            i >= count);
    if (slot >= 0) {
        free_cpus->load[slot]++;
        free_cpus->new_load[slot]++;
    }
    return slot;
}

static int free_cpus_check_hosts(const struct free_cpus *free_cpus,
                                 const struct app *app, struct error *error)
{
    for (size_t i = 0; i < app->hosts.count; i++) {
        bool is_known = false;

        for (int slot = 0; slot < free_cpus->plan->slot_count; slot++)
            is_known |= host_answers_to(free_cpus->plan->inventories[slot].host,
                                        app->hosts.items[i]);
        if (!is_known) {
            error_set(error, "the job has no slot on the host '%.100s'",
                      app->hosts.items[i]);
            return error_set_hint(
                error,
                "name one that is in $PCL_HOSTFILE or --dry-run's table");
        }
    }
    return 0;
}

static int free_cpus_fill(const struct free_cpus *free_cpus,
                          const struct app *app, int *slots, int count,
                          struct error *error)
{
    if (free_cpus_check_hosts(free_cpus, app, error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        slots[i] = free_cpus_take(free_cpus, app, i);
        if (slots[i] < 0) {
            error_set(error, "%s unused CPUs for %d of the %d rank%s of %.100s",
                      app->hosts.count ? "the hosts named have" : "the job has",
                      i, count, text_plural(count), app->argv.items[0]);
            return error_set_hint(
                error, "start fewer with -n, %s, or add --oversubscribe",
                rank_request_hint(free_cpus->counts));
        }
    }
    return 0;
}

/* An app that names no number gets what the others leave, and at least one. */
static int64_t free_cpus_count_ranks(const struct free_cpus *free_cpus,
                                     const struct apps *apps, int *counts)
{
    int64_t vacant = 0;
    int64_t total = 0;

    for (int i = 0; i < free_cpus->plan->slot_count; i++)
        vacant += free_cpus_vacancy(free_cpus, i);
    for (int i = 0; i < apps->count; i++)
        total += apps->items[i].ranks;
    for (int i = 0; i < apps->count; i++) {
        counts[i] = apps->items[i].ranks;
        if (counts[i] == 0) {
            counts[i] = vacant > total ? (int)(vacant - total) : 1;
            total += counts[i];
        }
    }
    return total;
}

/* Those that name their hosts choose first. */
static int free_cpus_fill_all(const struct free_cpus *free_cpus,
                              const struct apps *apps, const int *counts,
                              const struct rank_map *rank_map,
                              struct error *error)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0, first = 0; i < apps->count; first += counts[i++]) {
            if ((apps->items[i].hosts.count == 0) != pass)
                continue;
            if (free_cpus_fill(free_cpus, &apps->items[i],
                               rank_map->slots + first, counts[i], error) < 0)
                return -1;
            for (int rank = first; rank < first + counts[i]; rank++)
                rank_map->apps[rank] = i;
        }
    }
    return 0;
}

static int *running_worlds_count_ranks(struct running_worlds running_worlds)
{
    int slot_count = running_worlds.items[0].placement->plan->slot_count;
    int *load = xcalloc((size_t)slot_count, sizeof(int));

    for (int i = 0; i < running_worlds.count; i++) {
        for (int slot = 0; slot < slot_count; slot++) {
            if (running_worlds.items[i].is_running[slot])
                load[slot] += running_worlds.items[i]
                                  .placement->plan->slots[slot]
                                  .rank_count;
        }
    }
    return load;
}

int free_cpus_map(struct running_worlds running_worlds, const struct apps *apps,
                  struct rank_map *rank_map, struct error *error)
{
    const struct placement *first = running_worlds.items[0].placement;
    const struct free_cpus free_cpus = {
        first->plan, &first->counts, running_worlds_count_ranks(running_worlds),
        xcalloc((size_t)first->plan->slot_count, sizeof(int))};
    int *counts = xcalloc((size_t)apps->count, sizeof(int));
    int64_t total = free_cpus_count_ranks(&free_cpus, apps, counts);
    int rc = -1;

    *rank_map =
        (struct rank_map){.others = running_worlds_count_ranks(running_worlds)};
    if (total > SPAWN_RANKS_MAX) {
        error_set(error,
                  "%lld ranks are more than the %d that one spawn may start",
                  (long long)total, SPAWN_RANKS_MAX);
    } else {
        rank_map->rank_count = (int)total;
        rank_map->slots = xcalloc((size_t)total, sizeof(int));
        rank_map->apps = xcalloc((size_t)total, sizeof(int));
        rc = free_cpus_fill_all(&free_cpus, apps, counts, rank_map, error);
    }
    free(counts);
    free(free_cpus.new_load);
    free(free_cpus.load);
    return rc;
}

/* What is left of SLOT's mask when the pinned ranks of its host have theirs. */
static hwloc_bitmap_t running_worlds_leave(struct running_worlds running_worlds,
                                           int slot)
{
    const struct placement_slot *placement_slots =
        running_worlds.items[0].placement->placement_slots;
    hwloc_bitmap_t left = bitset_copy(placement_slots[slot].resources->mask);

    for (int i = 0; i < running_worlds.count; i++) {
        const struct placement *placement = running_worlds.items[i].placement;

        for (int rank = 0; rank < placement->plan->rank_count; rank++) {
            int other = placement->plan->ranks[rank].slot;

            if (placement->bindings[rank]->is_bound &&
                running_worlds.items[i].is_running[other] &&
                placement_slots[other].host == placement_slots[slot].host)
                hwloc_bitmap_andnot(left, left,
                                    placement->bindings[rank]->cpus);
        }
    }
    return left;
}

struct placement *free_cpus_place(struct running_worlds running_worlds,
                                  const struct plan *plan)
{
    const struct placement *first = running_worlds.items[0].placement;
    struct placement_slot *placement_slots =
        xcalloc((size_t)plan->slot_count, sizeof(*placement_slots));
    struct resources *narrowed =
        xcalloc((size_t)plan->slot_count, sizeof(*narrowed));
    struct placement_request request = first->request;
    bool fits = true;

    for (int i = 0; i < plan->slot_count; i++) {
        placement_slots[i] = first->placement_slots[i];
        if (plan->slots[i].rank_count == 0)
            continue;
        narrowed[i] = *placement_slots[i].resources;
        narrowed[i].mask = running_worlds_leave(running_worlds, i);
        placement_slots[i].resources = &narrowed[i];
        fits &=
            hwloc_bitmap_weight(narrowed[i].mask) >= plan->slots[i].rank_count;
    }
    request.cpus = fits ? request.cpus : BIND_NONE;
    struct placement *placement = placement_create(
        &request,
        &(struct rank_request){.cpus_per_rank = first->counts.cpus_per_rank},
        plan, fits ? placement_slots : first->placement_slots);

    placement->placement_slots = first->placement_slots;
    for (int i = 0; i < plan->slot_count; i++)
        hwloc_bitmap_free(narrowed[i].mask);
    free(narrowed);
    free(placement_slots);
    return placement;
}
