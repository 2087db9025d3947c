#include "plan/free_cpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/bitset.h"
#include "base/job_limits.h"
#include "base/text.h"

/* The arrays are by slot. */
struct room {
    const struct plan *plan; /* the first world's */
    const struct share_request *share;
    int *load; /* ranks that run, or have been allotted */
    int *new_load;
};

static int room_vacancy(const struct room *room, int slot)
{
    int cost = room->share->cpus_per_rank ? room->share->cpus_per_rank : 1;
    int left = room->plan->inventories[slot].cpus / cost - room->load[slot];

    return left > 0 && room->new_load[slot] < SLOT_RANKS_MAX ? left : 0;
}

static bool room_may_crowd(const struct room *room, int slot)
{
    return (room->share->oversubscribe ||
            !room->plan->inventories[slot].cpus_are_granted) &&
           room->new_load[slot] < SLOT_RANKS_MAX;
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
static int room_pick(const struct room *room, const char *host, bool crowding)
{
    const struct inventory *slots = room->plan->inventories;
    int best = -1;

    for (int i = 0; i < room->plan->slot_count; i++) {
        if (host && !host_answers_to(slots[i].host, host))
            continue;
        if (!crowding && room_vacancy(room, i) > 0)
            return i;
        if (crowding && room_may_crowd(room, i) &&
            (best < 0 || (int64_t)room->load[i] * slots[best].cpus <
                             (int64_t)room->load[best] * slots[i].cpus))
            best = i;
    }
    return best;
}

/* The app's INDEXth rank.  The hosts that it names take turns. */
static int room_take(const struct room *room, const struct app *app, int index)
{
    size_t count = app->hosts.count ? app->hosts.count : 1;
    int slot = -1;

    for (size_t i = 0; i < 2 * count && slot < 0; i++)
        slot = room_pick(room,
                         app->hosts.count
                             ? app->hosts.items[((size_t)index + i) % count]
                             : NULL,
                         i >= count);
    if (slot >= 0) {
        room->load[slot]++;
        room->new_load[slot]++;
    }
    return slot;
}

static int room_check_hosts(const struct room *room, const struct app *app,
                            struct error *error)
{
    for (size_t i = 0; i < app->hosts.count; i++) {
        bool is_known = false;

        for (int slot = 0; slot < room->plan->slot_count; slot++)
            is_known |= host_answers_to(room->plan->inventories[slot].host,
                                        app->hosts.items[i]);
        if (!is_known)
            return error_set(
                error,
                "the job has no slot on the host '%.100s'; name one that is in "
                "$PCL_HOSTFILE or --dry-run's table",
                app->hosts.items[i]);
    }
    return 0;
}

static int room_fill(const struct room *room, const struct app *app, int *slots,
                     int count, struct error *error)
{
    if (room_check_hosts(room, app, error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        slots[i] = room_take(room, app, i);
        if (slots[i] < 0)
            return error_set(
                error,
                "%s unused CPUs for %d of the %d rank%s of "
                "%.100s; start fewer with -n, %s, or add --oversubscribe",
                app->hosts.count ? "the hosts named have" : "the job has", i,
                count, text_plural(count), app->argv.items[0],
                share_cure(room->share));
    }
    return 0;
}

/* An app that names no number gets what the others leave, and at least one. */
static int64_t room_count_ranks(const struct room *room,
                                const struct apps *apps, int *counts)
{
    int64_t vacant = 0;
    int64_t total = 0;

    for (int i = 0; i < room->plan->slot_count; i++)
        vacant += room_vacancy(room, i);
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
static int room_fill_all(const struct room *room, const struct apps *apps,
                         const int *counts, const struct allotment *allotment,
                         struct error *error)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0, first = 0; i < apps->count; first += counts[i++]) {
            if ((apps->items[i].hosts.count == 0) != pass)
                continue;
            if (room_fill(room, &apps->items[i], allotment->slots + first,
                          counts[i], error) < 0)
                return -1;
            for (int rank = first; rank < first + counts[i]; rank++)
                allotment->apps[rank] = i;
        }
    }
    return 0;
}

static int *tenants_count_ranks(struct tenants tenants)
{
    int slot_count = tenants.items[0].placement->plan->slot_count;
    int *load = xcalloc((size_t)slot_count, sizeof(int));

    for (int i = 0; i < tenants.count; i++) {
        for (int slot = 0; slot < slot_count; slot++) {
            if (tenants.items[i].is_running[slot])
                load[slot] +=
                    tenants.items[i].placement->plan->slots[slot].rank_count;
        }
    }
    return load;
}

int room_allot(struct tenants tenants, const struct apps *apps,
               struct allotment *allotment, struct error *error)
{
    const struct placement *first = tenants.items[0].placement;
    const struct room room = {
        first->plan, &first->share, tenants_count_ranks(tenants),
        xcalloc((size_t)first->plan->slot_count, sizeof(int))};
    int *counts = xcalloc((size_t)apps->count, sizeof(int));
    int64_t total = room_count_ranks(&room, apps, counts);
    int rc = -1;

    *allotment = (struct allotment){.others = tenants_count_ranks(tenants)};
    if (total > SPAWN_RANKS_MAX) {
        error_set(error,
                  "%lld ranks are more than the %d that one spawn may start",
                  (long long)total, SPAWN_RANKS_MAX);
    } else {
        allotment->rank_count = (int)total;
        allotment->slots = xcalloc((size_t)total, sizeof(int));
        allotment->apps = xcalloc((size_t)total, sizeof(int));
        rc = room_fill_all(&room, apps, counts, allotment, error);
    }
    free(counts);
    free(room.new_load);
    free(room.load);
    return rc;
}

/* What is left of SLOT's mask when the pinned ranks of its host have theirs. */
static hwloc_bitmap_t tenants_leave(struct tenants tenants, int slot)
{
    const struct berth *berths = tenants.items[0].placement->berths;
    hwloc_bitmap_t left = bitset_copy(berths[slot].holdings->mask);

    for (int i = 0; i < tenants.count; i++) {
        const struct placement *placement = tenants.items[i].placement;

        for (int rank = 0; rank < placement->plan->rank_count; rank++) {
            int other = placement->plan->ranks[rank].slot;

            if (placement->places[rank]->is_bound &&
                tenants.items[i].is_running[other] &&
                berths[other].host == berths[slot].host)
                hwloc_bitmap_andnot(left, left, placement->places[rank]->cpus);
        }
    }
    return left;
}

struct placement *room_place(struct tenants tenants, const struct plan *plan)
{
    const struct placement *first = tenants.items[0].placement;
    struct berth *berths = xcalloc((size_t)plan->slot_count, sizeof(*berths));
    struct holdings *narrowed =
        xcalloc((size_t)plan->slot_count, sizeof(*narrowed));
    struct placement_request request = first->request;
    bool fits = true;

    for (int i = 0; i < plan->slot_count; i++) {
        berths[i] = first->berths[i];
        if (plan->slots[i].rank_count == 0)
            continue;
        narrowed[i] = *berths[i].holdings;
        narrowed[i].mask = tenants_leave(tenants, i);
        berths[i].holdings = &narrowed[i];
        fits &=
            hwloc_bitmap_weight(narrowed[i].mask) >= plan->slots[i].rank_count;
    }
    request.cpus = fits ? request.cpus : BIND_NONE;
    struct placement *placement = placement_create(
        &request,
        &(struct share_request){.cpus_per_rank = first->share.cpus_per_rank},
        plan, fits ? berths : first->berths);

    placement->berths = first->berths;
    for (int i = 0; i < plan->slot_count; i++)
        hwloc_bitmap_free(narrowed[i].mask);
    free(narrowed);
    free(berths);
    return placement;
}
