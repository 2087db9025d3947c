#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"

struct named_slot {
    const char *name;
    size_t length;
    int slot;
};

static int names_compare(const struct named_slot *a, const struct named_slot *b)
{
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->name, b->name, a->length);
}

static int named_slots_compare(const void *left, const void *right)
{
    const struct named_slot *a = left;
    const struct named_slot *b = right;
    int order = names_compare(a, b);

    return order ? order : a->slot - b->slot;
}

/* In an agent, a run of equal slots shares one inventory. */
static bool plan_repeats_host(const struct plan *plan, int slot)
{
    return slot > 0 &&
           plan->slots[slot].inventory == plan->slots[slot - 1].inventory;
}

/* Return, for each slot, the lowest slot with the same host name.  Names are
 * compared up to the first character that is in STOP.  The caller frees the
 * result. */
static int *plan_group_by_host(const struct plan *plan, const char *stop)
{
    int *first = xcalloc((size_t)plan->slot_count, sizeof(*first));
    size_t count = 0;

    for (int i = 0; i < plan->slot_count; i++)
        count += !plan_repeats_host(plan, i);
    struct named_slot *sorted = xcalloc(count, sizeof(*sorted));
    for (int i = 0, next = 0; i < plan->slot_count; i++) {
        const char *host = plan->slots[i].inventory->host;

        if (!plan_repeats_host(plan, i))
            sorted[next++] = (struct named_slot){host, strcspn(host, stop), i};
    }
    qsort(sorted, count, sizeof(*sorted), named_slots_compare);
    for (size_t i = 0; i < count; i++) {
        bool continues =
            i > 0 && names_compare(&sorted[i - 1], &sorted[i]) == 0;

        first[sorted[i].slot] =
            continues ? first[sorted[i - 1].slot] : sorted[i].slot;
    }
    for (int i = 0; i < plan->slot_count; i++)
        first[i] = plan_repeats_host(plan, i) ? first[i - 1] : first[i];
    free(sorted);
    return first;
}

bool *plan_find_lone_slots(const struct inventory *inventories, int count)
{
    struct plan plan = {.slot_count = count,
                        .slots = xcalloc((size_t)count, sizeof(*plan.slots))};
    bool *is_alone = xcalloc((size_t)count, sizeof(bool));

    for (int i = 0; i < count; i++)
        plan.slots[i].inventory = &inventories[i];
    int *first = plan_group_by_host(&plan, ".");
    for (int i = 0; i < count; i++)
        is_alone[first[i]] = first[i] == i;
    free(first);
    free(plan.slots);
    return is_alone;
}

/* Assign each rank to a slot.  With RANK_BY_HOST, a host's ranks are
 * consecutive, and hosts are in the order of their first slots. */
static void plan_number_ranks(struct plan *plan, enum rank_order order)
{
    int *host_next = xcalloc((size_t)plan->host_count, sizeof(int));

    for (int i = 1; i < plan->host_count; i++)
        host_next[i] = host_next[i - 1] + plan->hosts[i - 1].rank_count;
    for (int i = 0; i < plan->slot_count; i++) {
        int *next = &host_next[order == RANK_BY_HOST ? plan->slots[i].host : 0];

        for (int j = 0; j < plan->slots[i].rank_count; j++)
            plan->ranks[(*next)++].slot = (uint16_t)i;
    }
    free(host_next);
}

static void plan_form_hosts(struct plan *plan)
{
    int *first = plan_group_by_host(plan, "");

    for (int i = 0; i < plan->slot_count; i++)
        plan->slots[i].host = first[i] == i ? (uint16_t)plan->host_count++
                                            : plan->slots[first[i]].host;
    plan->hosts = xcalloc((size_t)plan->host_count, sizeof(*plan->hosts));
    free(first);
}

/* Count the ranks on each host.  OTHERS has the number of other worlds' ranks
 * in each slot, and may be NULL. */
static void plan_count_by_host(struct plan *plan, const int *others)
{
    plan_form_hosts(plan);
    for (int i = 0; others && i < plan->slot_count; i++) {
        struct plan_host *host = &plan->hosts[plan->slots[i].host];

        host->other_rank_count += others[i];
        host->rank_count += others[i];
    }
    for (int i = 0; i < plan->slot_count; i++) {
        struct plan_slot *slot = &plan->slots[i];

        slot->first_host_rank = plan->hosts[slot->host].rank_count;
        plan->hosts[slot->host].rank_count += slot->rank_count;
    }
}

static void plan_list_ranks(struct plan *plan)
{
    int *counts = xcalloc((size_t)plan->slot_count, sizeof(int));

    plan->ranks_by_slot = xcalloc((size_t)plan->rank_count, sizeof(int));
    for (int i = 0, first = 0; i < plan->slot_count;
         first += plan->slots[i++].rank_count)
        plan->slots[i].ranks = plan->ranks_by_slot + first;
    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct plan_rank *entry = &plan->ranks[rank];

        entry->local_rank = (uint16_t)counts[entry->slot]++;
        plan->slots[entry->slot].ranks[entry->local_rank] = rank;
    }
    free(counts);
}

/* Return the slot that runs the PMIx server for slot INDEX: the slot that it
 * probed successfully, if that island has room, or else INDEX itself. */
static int plan_choose_server(const struct plan *plan, int index)
{
    const struct plan_slot *slot = &plan->slots[index];
    int server = slot->inventory->server;

    if (slot->inventory->shm_access == SHM_ACCESS_NONE || server >= index ||
        plan->slots[server].inventory->shm_access != SHM_ACCESS_NONE)
        return index;
    int island = plan->slots[server].island;
    int size = island < 0 ? 0 : plan->islands[island].rank_count;
    return size + slot->rank_count <= SLOT_RANKS_MAX ? server : index;
}

/* Add slot INDEX to its server's island, creating the island if needed.
 * FIRST_OF_NAME has, for each slot, the lowest slot with the same short host
 * name. */
static void plan_join_island(struct plan *plan, int index,
                             const int *first_of_name)
{
    int server = plan_choose_server(plan, index);
    struct plan_slot *slot = &plan->slots[index];

    if (plan->slots[server].island < 0) {
        plan->slots[server].island = plan->island_count;
        plan->islands[plan->island_count++] = (struct plan_island){
            .server = (uint16_t)server,
            .shm_access = SHM_ACCESS_DIRECT,
            .first_rank = slot->ranks[0],
            .has_host_name = first_of_name[server] == server,
        };
    }
    slot->island = plan->slots[server].island;

    struct plan_island *island = &plan->islands[slot->island];
    if (server != index && slot->inventory->shm_access < island->shm_access)
        island->shm_access = (uint8_t)slot->inventory->shm_access;
}

static void plan_form_islands(struct plan *plan)
{
    int *first_of_name = plan_group_by_host(plan, ".");

    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct plan_rank *entry = &plan->ranks[rank];

        if (entry->local_rank == 0)
            plan_join_island(plan, entry->slot, first_of_name);
        entry->island_rank =
            plan->islands[plan->slots[entry->slot].island].rank_count++;
    }
    free(first_of_name);
}

/* Make one application of the slots of each queue statement in the submit
 * file. */
static void plan_assign_apps_by_slot(struct plan *plan)
{
    int *applications =
        xcalloc((size_t)plan->slot_count, sizeof(int)); /* by app */
    int count = 0;

    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];
        int app = count - 1;

        while (app >= 0 && applications[app] != slot->inventory->application)
            app--;
        if (app < 0 && slot->rank_count > 0) {
            app = count++;
            applications[app] = slot->inventory->application;
        }
        for (int j = 0; j < slot->rank_count; j++)
            plan->ranks[slot->ranks[j]].app = (uint16_t)app;
    }
    free(applications);
}

/* Give the programs between colons consecutive ranks.  Programs without -n
 * divide the ranks that the others leave. */
static int plan_assign_apps_in_order(struct plan *plan,
                                     const struct plan_request *request,
                                     struct error *error)
{
    int64_t left = plan->rank_count;
    int unsized = 0;

    for (int app = 0; app < request->app_count; app++) {
        left -= request->app_ranks[app];
        unsized += request->app_ranks[app] == 0;
    }
    if (left < unsized) {
        error_set(error,
                  "the job's %d rank%s leave none for a program without -n",
                  plan->rank_count, text_plural(plan->rank_count));
        return error_set_hint(error, "give each program its own -n");
    }
    for (int app = 0, rank = 0; app < request->app_count; app++) {
        int count = request->app_ranks[app];

        if (count == 0) {
            count = (int)((left + unsized - 1) / unsized);
            left -= count;
            unsized--;
        }
        while (count-- > 0)
            plan->ranks[rank++].app = (uint16_t)app;
    }
    return 0;
}

static void plan_form_apps(struct plan *plan)
{
    for (int rank = 0; rank < plan->rank_count; rank++) {
        if (plan->ranks[rank].app >= plan->app_count)
            plan->app_count = plan->ranks[rank].app + 1;
    }
    plan->apps = xcalloc((size_t)plan->app_count, sizeof(*plan->apps));
    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct plan_rank *entry = &plan->ranks[rank];
        struct plan_app *app = &plan->apps[entry->app];

        if (app->rank_count == 0)
            *app = (struct plan_app){.first_slot = entry->slot,
                                     .first_rank = rank};
        app->first_slot =
            entry->slot < app->first_slot ? entry->slot : app->first_slot;
        entry->app_rank = app->rank_count++;
    }
}

/* The slot's inventory must be set. */
static void plan_size_slot(struct plan *plan, struct plan_slot *slot,
                           int rank_count, int cpus_per_rank)
{
    const struct inventory *inventory = slot->inventory;
    int room = inventory->cpus / (cpus_per_rank ? cpus_per_rank : 1);

    if (!cpus_per_rank)
        cpus_per_rank = rank_count > 0 && inventory->cpus > rank_count
                            ? inventory->cpus / rank_count
                            : 1;
    *slot = (struct plan_slot){
        .inventory = inventory,
        .rank_count = (uint16_t)rank_count,
        .cpus_per_rank = cpus_per_rank,
        .island = -1,
    };
    plan->rank_count += rank_count;
    plan->capacity += room > rank_count ? room : rank_count;
    if (plan->capacity > RANKS_MAX)
        plan->capacity = RANKS_MAX;
}

static struct plan *plan_allocate(int slot_count)
{
    struct plan *plan = xcalloc(1, sizeof(*plan));

    plan->slot_count = slot_count;
    plan->slots = xcalloc((size_t)slot_count, sizeof(*plan->slots));
    plan->islands = xcalloc((size_t)slot_count, sizeof(*plan->islands));
    return plan;
}

static struct plan *plan_allocate_for(const struct inventory *inventories,
                                      int slot_count)
{
    struct plan *plan = plan_allocate(slot_count);

    for (int i = 0; i < slot_count; i++)
        plan->slots[i].inventory = &inventories[i];
    return plan;
}

static void plan_size(struct plan *plan, const int *rank_counts,
                      int cpus_per_rank)
{
    for (int i = 0; i < plan->slot_count; i++)
        plan_size_slot(plan, &plan->slots[i], rank_counts[i], cpus_per_rank);
    plan->ranks = xcalloc((size_t)plan->rank_count, sizeof(*plan->ranks));
}

/* Return REQUEST's rank counts.  With programs between colons, the total is the
 * sum of their -n values if all have one, and is otherwise unset. */
static struct rank_request
request_rank_counts(const struct plan_request *request)
{
    struct rank_request counts = request->counts;
    int64_t total = 0;

    for (int app = 0; app < request->app_count && total >= 0; app++)
        total = request->app_ranks[app] ? total + request->app_ranks[app] : -1;
    if (request->app_count > 0)
        counts.ranks = total < 0           ? 0
                       : total > RANKS_MAX ? RANKS_MAX + 1
                                           : (int)total;
    return counts;
}

struct plan *plan_create(const struct plan_request *request,
                         const struct inventory *inventories, int slot_count,
                         struct error *error)
{
    const struct rank_request counts = request_rank_counts(request);
    int *rank_counts = xcalloc((size_t)slot_count, sizeof(*rank_counts));
    struct plan *plan = rank_counts_compute(&counts, inventories, slot_count,
                                            rank_counts, error) == 0
                            ? plan_allocate_for(inventories, slot_count)
                            : NULL;

    if (plan)
        plan_size(plan, rank_counts, counts.cpus_per_rank);
    free(rank_counts);
    if (!plan)
        return NULL;
    plan_count_by_host(plan, NULL);
    plan_number_ranks(plan, request->order);
    plan_list_ranks(plan);
    plan_form_islands(plan);
    if (request->app_count == 0) {
        plan_assign_apps_by_slot(plan);
    } else if (plan_assign_apps_in_order(plan, request, error) < 0) {
        plan_destroy(plan);
        return NULL;
    }
    plan_form_apps(plan);
    return plan;
}

int plan_map_ranks(const struct plan_request *request,
                   const struct inventory *inventories, int slot_count,
                   struct rank_map *rank_map, struct error *error)
{
    struct plan *plan = plan_create(request, inventories, slot_count, error);

    *rank_map = (struct rank_map){0};
    if (!plan)
        return -1;
    *rank_map = (struct rank_map){
        .rank_count = plan->rank_count,
        .cpus_per_rank = request->counts.cpus_per_rank,
        .capacity = plan->capacity,
        .slots = xcalloc((size_t)plan->rank_count, sizeof(int)),
        .apps = xcalloc((size_t)plan->rank_count, sizeof(int)),
        .others = xcalloc((size_t)slot_count, sizeof(int)),
    };
    for (int rank = 0; rank < plan->rank_count; rank++) {
        rank_map->slots[rank] = plan->ranks[rank].slot;
        rank_map->apps[rank] = plan->ranks[rank].app;
    }
    plan_destroy(plan);
    return 0;
}

/* Complete PLAN, whose slots have their inventories, and return it. */
static struct plan *plan_apply_map(struct plan *plan, int world,
                                   const struct rank_map *rank_map)
{
    int *rank_counts = xcalloc((size_t)plan->slot_count, sizeof(*rank_counts));

    for (int rank = 0; rank < rank_map->rank_count; rank++)
        rank_counts[rank_map->slots[rank]]++;
    plan_size(plan, rank_counts, rank_map->cpus_per_rank);
    free(rank_counts);
    plan->world = world;
    plan->is_spawned = rank_map->is_spawned;
    plan->capacity = rank_map->capacity;
    for (int rank = 0; rank < plan->rank_count; rank++)
        plan->ranks[rank] =
            (struct plan_rank){.slot = (uint16_t)rank_map->slots[rank],
                               .app = (uint16_t)rank_map->apps[rank]};
    plan_count_by_host(plan, rank_map->others);
    plan_list_ranks(plan);
    plan_form_islands(plan);
    plan_form_apps(plan);
    return plan;
}

struct plan *plan_create_from_map(const struct inventory *inventories,
                                  int slot_count, int world,
                                  const struct rank_map *rank_map)
{
    return plan_apply_map(plan_allocate_for(inventories, slot_count), world,
                          rank_map);
}

struct plan *plan_create_from_runs(const struct inventory_runs *runs, int world,
                                   const struct rank_map *rank_map)
{
    struct plan *plan = plan_allocate(runs->items[runs->count - 1].end);

    for (int i = 0, slot = 0; i < runs->count; i++) {
        while (slot < runs->items[i].end)
            plan->slots[slot++].inventory = &runs->items[i].inventory;
    }
    return plan_apply_map(plan, world, rank_map);
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->ranks_by_slot);
    free(plan->ranks);
    free(plan->slots);
    free(plan->hosts);
    free(plan->islands);
    free(plan->apps);
    free(plan);
}

const struct plan_slot *plan_slot_of(const struct plan *plan, int rank)
{
    return &plan->slots[plan->ranks[rank].slot];
}

bool plan_oversubscribes(const struct plan *plan, const struct plan_slot *slot)
{
    return plan->hosts[slot->host].rank_count > slot->inventory->host_cpus;
}

const struct inventory *plan_inventory_of_app(const struct plan *plan, int app)
{
    const struct plan_slot *slot = plan->slots;
    int application = slot[plan->apps[app].first_slot].inventory->application;

    while (slot->inventory->application != application)
        slot++;
    return slot->inventory;
}

int plan_server_of(const struct plan *plan, int rank)
{
    return plan->islands[plan_slot_of(plan, rank)->island].server;
}

const struct plan_island *plan_served_by(const struct plan *plan, int slot)
{
    int index = plan->slots[slot].island;

    return index >= 0 && plan->islands[index].server == slot
               ? &plan->islands[index]
               : NULL;
}
