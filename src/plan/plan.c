#include "plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"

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

/* For each slot, the lowest slot whose host has the same name up to any
 * character of STOP.  The caller frees the result. */
static int *plan_group_by_host(const struct plan *plan, const char *stop)
{
    size_t count = (size_t)plan->slot_count;
    struct named_slot *sorted = xcalloc(count, sizeof(*sorted));
    int *first = xcalloc(count, sizeof(*first));

    for (int i = 0; i < plan->slot_count; i++) {
        const char *host = plan->slots[i].inventory->host;

        sorted[i] = (struct named_slot){host, strcspn(host, stop), i};
    }
    qsort(sorted, count, sizeof(*sorted), named_slots_compare);
    for (size_t i = 0; i < count; i++) {
        bool continues =
            i > 0 && names_compare(&sorted[i - 1], &sorted[i]) == 0;

        first[sorted[i].slot] =
            continues ? first[sorted[i - 1].slot] : sorted[i].slot;
    }
    free(sorted);
    return first;
}

/* Hosts follow each other in the order of their first slots. */
static void plan_number_ranks(struct plan *plan, enum rank_order order)
{
    int *host = plan_group_by_host(plan, "");
    int *host_ranks = xcalloc((size_t)plan->slot_count, sizeof(int));
    int *host_next = xcalloc((size_t)plan->slot_count, sizeof(int));

    for (int i = 0; i < plan->slot_count; i++) {
        plan->slots[i].first_host_rank = host_ranks[host[i]];
        host_ranks[host[i]] += plan->slots[i].rank_count;
    }
    for (int i = 1; i < plan->slot_count; i++)
        host_next[i] = host_next[i - 1] + host_ranks[i - 1];
    for (int i = 0; i < plan->slot_count; i++) {
        struct plan_slot *slot = &plan->slots[i];
        int *next = &host_next[order == RANK_BY_HOST ? host[i] : 0];

        slot->first_rank = *next;
        *next += slot->rank_count;
        slot->host_rank_count = host_ranks[host[i]];
        slot->is_oversubscribed =
            slot->host_rank_count > slot->inventory->host_cpus;
        for (int j = 0; j < slot->rank_count; j++)
            plan->ranks[slot->first_rank + j].slot = i;
    }
    free(host_next);
    free(host_ranks);
    free(host);
}

/* PMIx needs a different name for every node, and ignores the domain. */
static char *island_name(const char *host, int slot, bool is_first_of_name)
{
    char *name =
        is_first_of_name
            ? xstrdup(host)
            : xasprintf("%.*s-slot%d", (int)strcspn(host, "."), host, slot);

    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = '-';
    return name;
}

/* The slot that is to serve the slot INDEX. */
static int plan_choose_server(const struct plan *plan, int index)
{
    const struct plan_slot *slot = &plan->slots[index];
    int server = slot->inventory->server;

    if (slot->inventory->reach == REACH_NONE || server >= index ||
        plan->slots[server].inventory->reach != REACH_NONE)
        return index;
    int island = plan->slots[server].island;
    int size = island < 0 ? 0 : plan->islands[island].rank_count;
    return size + slot->rank_count <= SLOT_RANKS_MAX ? server : index;
}

/* In the order of the ranks, in which a server's own come first. */
static void plan_form_islands(struct plan *plan)
{
    int *namesake = plan_group_by_host(plan, ".");

    for (int rank = 0; rank < plan->rank_count;) {
        int index = plan->ranks[rank].slot;
        int server = plan_choose_server(plan, index);
        struct plan_slot *slot = &plan->slots[index];

        if (plan->slots[server].island < 0) {
            plan->slots[server].island = plan->island_count;
            plan->islands[plan->island_count++] = (struct plan_island){
                .name = island_name(slot->inventory->host, server,
                                    namesake[server] == server),
                .server = server,
                .reach = REACH_DIRECT,
                .first_rank = rank,
            };
        }
        slot->island = plan->slots[server].island;
        struct plan_island *island = &plan->islands[slot->island];
        if (server != index && slot->inventory->reach < island->reach)
            island->reach = slot->inventory->reach;
        for (int i = 0; i < slot->rank_count; i++)
            plan->ranks[rank++].island_rank = island->rank_count++;
    }
    free(namesake);
}

static int plan_find_app(struct plan *plan, int index)
{
    int application = plan->slots[index].inventory->application;

    for (int app = plan->app_count - 1; app >= 0; app--) {
        if (plan->slots[plan->apps[app].first_slot].inventory->application ==
            application)
            return app;
    }
    plan->apps[plan->app_count].first_slot = index;
    return plan->app_count++;
}

static void plan_form_apps(struct plan *plan)
{
    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].rank_count > 0)
            plan->slots[i].app = plan_find_app(plan, i);
    }
    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct plan_app *app = &plan->apps[plan_slot_of(plan, rank)->app];

        if (app->rank_count == 0)
            app->first_rank = rank;
        plan->ranks[rank].app_rank = app->rank_count++;
    }
}

static void plan_add_slot(struct plan *plan, const struct inventory *inventory,
                          int share, int cpus_per_rank)
{
    int room = inventory->cpus / (cpus_per_rank ? cpus_per_rank : 1);

    if (!cpus_per_rank)
        cpus_per_rank =
            share > 0 && inventory->cpus > share ? inventory->cpus / share : 1;
    plan->slots[plan->slot_count++] = (struct plan_slot){
        .inventory = inventory,
        .rank_count = share,
        .cpus_per_rank = cpus_per_rank,
        .island = -1,
        .app = -1,
    };
    plan->rank_count += share;
    plan->capacity += room > share ? room : share;
    if (plan->capacity > RANKS_MAX)
        plan->capacity = RANKS_MAX;
}

struct plan *plan_create(const struct plan_request *request,
                         const struct inventory *inventories, int slot_count,
                         struct error *error)
{
    int *shares = xcalloc((size_t)slot_count, sizeof(*shares));
    struct plan *plan = NULL;

    if (share_ranks(&request->share, inventories, slot_count, shares, error) ==
        0) {
        plan = xcalloc(1, sizeof(*plan));
        plan->slots = xcalloc((size_t)slot_count, sizeof(*plan->slots));
        plan->islands = xcalloc((size_t)slot_count, sizeof(*plan->islands));
        plan->apps = xcalloc((size_t)slot_count, sizeof(*plan->apps));
        for (int i = 0; i < slot_count; i++)
            plan_add_slot(plan, &inventories[i], shares[i],
                          request->share.cpus_per_rank);
        plan->ranks = xcalloc((size_t)plan->rank_count, sizeof(*plan->ranks));
        plan_number_ranks(plan, request->order);
        plan_form_islands(plan);
        plan_form_apps(plan);
    }
    free(shares);
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    for (int i = 0; i < plan->island_count; i++)
        free(plan->islands[i].name);
    free(plan->ranks);
    free(plan->slots);
    free(plan->islands);
    free(plan->apps);
    free(plan);
}

const struct plan_slot *plan_slot_of(const struct plan *plan, int rank)
{
    return &plan->slots[plan->ranks[rank].slot];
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
