#include "plan/step_hosts.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/job_limits.h"
#include "base/text.h"

struct named_slot {
    const char *host;
    int slot;
};

struct host_search {
    struct running_worlds worlds;
    struct named_slot *sorted; /* by short host name, then by slot */
    bool *is_excluded;         /* by slot */
    bool *is_listed;           /* by slot */
    struct host_slots *found;
    int capacity; /* of FOUND's items */
};

static int short_names_compare(const char *a, const char *b)
{
    size_t a_length = strcspn(a, ".");
    size_t b_length = strcspn(b, ".");

    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return strncasecmp(a, b, a_length);
}

static int named_slots_compare(const void *left, const void *right)
{
    const struct named_slot *a = left;
    const struct named_slot *b = right;
    int order = short_names_compare(a->host, b->host);

    return order ? order : a->slot - b->slot;
}

static void host_search_sort(struct host_search *search)
{
    size_t count = (size_t)search->worlds.slot_count;

    search->sorted = xcalloc(count, sizeof(*search->sorted));
    for (int i = 0; i < (int)count; i++)
        search->sorted[i] =
            (struct named_slot){search->worlds.inventories[i].host, i};
    qsort(search->sorted, count, sizeof(*search->sorted), named_slots_compare);
}

/* Return the first position whose short name is not before NAME's. */
static int host_search_first(const struct host_search *search, const char *name)
{
    int low = 0;
    int high = search->worlds.slot_count;

    while (low < high) {
        int middle = (low + high) / 2;

        if (short_names_compare(search->sorted[middle].host, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Return the next slot on the host NAME from *POSITION on, or -1.  Either name
 * may lack the domain. */
static int host_search_next(const struct host_search *search, const char *name,
                            int *position)
{
    while (*position < search->worlds.slot_count) {
        const struct named_slot *entry = &search->sorted[(*position)++];

        if (short_names_compare(entry->host, name) != 0)
            break;
        if (!strchr(name, '.') || !strchr(entry->host, '.') ||
            strcasecmp(name, entry->host) == 0)
            return entry->slot;
    }
    return -1;
}

static const char *host_search_resolve(const struct host_search *search,
                                       const char *name)
{
    return short_names_compare(name, "localhost") == 0 ||
                   strcmp(name, "127.0.0.1") == 0
               ? search->worlds.inventories[0].host
               : name;
}

/* Excluding a host that the job lacks is harmless, so it is no error. */
static void host_search_exclude(struct host_search *search, const char *host)
{
    const char *name = host_search_resolve(search, host);
    int position = host_search_first(search, name);

    for (int slot; (slot = host_search_next(search, name, &position)) >= 0;)
        search->is_excluded[slot] = true;
}

/* Add SLOT to the entry that starts at position FIRST. */
static void host_search_add(struct host_search *search, int slot, int quota,
                            int first)
{
    struct host_slots *found = search->found;

    if (search->is_excluded[slot] || (search->is_listed[slot] && !quota))
        return;
    if (found->count == search->capacity) {
        search->capacity = 2 * search->capacity + 16;
        found->items = xrealloc(found->items, (size_t)search->capacity,
                                sizeof(*found->items));
    }
    found->entry_count += found->count == first;
    found->items[found->count] = (struct host_slot){
        slot, quota, found->count == first, search->is_listed[slot]};
    found->count++;
    search->is_listed[slot] = true;
}

static int host_search_add_entry(struct host_search *search, const char *entry,
                                 struct error *error)
{
    size_t length = strcspn(entry, ":");
    char *host = xstrndup(entry, length);
    const char *name = host_search_resolve(search, host);
    int position = host_search_first(search, name);
    int first = search->found->count;
    bool is_known = false;
    int quota = 0;

    if (entry[length])
        text_to_int(entry + length + 1, 1, RANKS_MAX, &quota);
    for (int slot; (slot = host_search_next(search, name, &position)) >= 0;) {
        host_search_add(search, slot, quota, first);
        is_known = true;
    }
    if (!is_known) {
        error_set(error, "the job has no slot on the host '%.100s'", host);
        error_set_hint(error, "name the hosts that $PCL_HOSTFILE lists, or "
                              "leave the host list out");
    }
    free(host);
    return is_known ? 0 : -1;
}

/* With RANK_BY_HOST, each host's slots follow its first slot. */
static void host_search_add_all(struct host_search *search,
                                enum rank_order order)
{
    int count = search->worlds.slot_count;
    int *next = xcalloc((size_t)count, sizeof(int)); /* by slot; 0 ends */

    for (int slot = count - 1; slot > 0 && order == RANK_BY_HOST; slot--) {
        int host = search->worlds.slots[slot].host;

        if (host != slot) {
            next[slot] = next[host];
            next[host] = slot;
        }
    }
    for (int first = 0; first < count; first++) {
        if (order == RANK_BY_HOST && search->worlds.slots[first].host != first)
            continue;
        host_search_add(search, first, 0, 0);
        for (int slot = next[first]; slot; slot = next[slot])
            host_search_add(search, slot, 0, 0);
    }
    free(next);
}

int host_slots_find(struct host_slots *found, struct running_worlds worlds,
                    const struct strv *hosts, const struct step_layout *layout,
                    enum rank_order order, struct error *error)
{
    struct host_search search = {
        .worlds = worlds,
        .is_excluded = xcalloc((size_t)worlds.slot_count, sizeof(bool)),
        .is_listed = xcalloc((size_t)worlds.slot_count, sizeof(bool)),
        .found = found,
    };
    int rc = 0;

    *found = (struct host_slots){0};
    if (hosts->count > 0 || layout->excluded_hosts.count > 0)
        host_search_sort(&search);
    for (int i = 0; i < layout->first_slot && i < worlds.slot_count; i++)
        search.is_excluded[i] = true;
    for (size_t i = 0; i < layout->excluded_hosts.count; i++)
        host_search_exclude(&search, layout->excluded_hosts.items[i]);
    for (size_t i = 0; i < hosts->count && rc == 0; i++)
        rc = host_search_add_entry(&search, hosts->items[i], error);
    if (hosts->count == 0)
        host_search_add_all(&search, order);
    if (rc == 0 && found->count == 0) {
        error_set(error, "the step excludes every slot that it could use");
        rc = error_set_hint(error, "exclude fewer hosts");
    }
    free(search.sorted);
    free(search.is_excluded);
    free(search.is_listed);
    return rc;
}
