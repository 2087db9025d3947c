#include "plan/net_candidates.h"

#include <stdlib.h>
#include <string.h>

struct search {
    const struct addresses *const *hosts;
    int host_count;
    uint32_t *usable; /* by host, a bit for each address */
    struct net_candidates candidates;
};

/* What a route's addresses have in common. */
struct address_match {
    bool is_v6;
    bool is_preferred;
    const struct address *neighbour; /* on their subnet, or NULL */
};

struct owner {
    const char *text;
    int host;
    int index;
};

static int owners_compare(const void *left, const void *right)
{
    return strcmp(((const struct owner *)left)->text,
                  ((const struct owner *)right)->text);
}

static void search_drop_duplicates(const struct search *search)
{
    struct owner *owners =
        xcalloc((size_t)search->host_count * ADDRESSES_MAX, sizeof(*owners));
    size_t count = 0;

    for (int host = 0; host < search->host_count; host++) {
        for (int i = 0; i < search->hosts[host]->count; i++) {
            owners[count++] =
                (struct owner){search->hosts[host]->items[i].text, host, i};
            search->usable[host] |=
                (uint32_t)!search->hosts[host]->items[i].is_secondary << i;
        }
    }
    qsort(owners, count, sizeof(*owners), owners_compare);
    for (size_t i = 1; i < count; i++) {
        if (owners_compare(&owners[i - 1], &owners[i]) != 0 ||
            owners[i - 1].host == owners[i].host)
            continue;
        search->usable[owners[i - 1].host] &= ~(1U << owners[i - 1].index);
        search->usable[owners[i].host] &= ~(1U << owners[i].index);
    }
    free(owners);
}

static void search_drop_bridges(const struct search *search, int host)
{
    const struct addresses *addresses = search->hosts[host];
    uint32_t rest = search->usable[host];

    for (int i = 0; i < addresses->count; i++) {
        if (addresses->items[i].is_bridge && !addresses->items[i].is_preferred)
            rest &= ~(1U << i);
    }
    if (rest)
        search->usable[host] = rest;
}

static const struct address *search_pick(const struct search *search, int host,
                                         struct address_match address_match)
{
    for (int i = 0; i < search->hosts[host]->count; i++) {
        const struct address *address = &search->hosts[host]->items[i];

        if (search->usable[host] >> i & 1 &&
            address_is_v6(address) == address_match.is_v6 &&
            (address->is_preferred || !address_match.is_preferred) &&
            (!address_match.neighbour ||
             addresses_share_subnet(address_match.neighbour, address)))
            return address;
    }
    return NULL;
}

static void search_try(struct search *search,
                       struct address_match address_match)
{
    size_t size = (size_t)search->host_count * sizeof(struct address *);
    const struct address **candidate = xcalloc(1, size);
    struct net_candidates *candidates = &search->candidates;
    bool is_new = candidates->count < NET_CANDIDATES_MAX;

    for (int host = 0; host < search->host_count && is_new; host++) {
        candidate[host] = search_pick(search, host, address_match);
        is_new = candidate[host] != NULL;
    }
    for (int i = 0; i < candidates->count && is_new; i++)
        is_new = memcmp(candidates->addresses[i], candidate, size) != 0;
    if (is_new)
        candidates->addresses[candidates->count++] = candidate;
    else
        free(candidate);
}

/* The batch system's own, then each subnet that all are on, and last each
 * host's first address, in the hope of a router. */
struct net_candidates net_candidates_find(const struct addresses *const *hosts,
                                          int count)
{
    struct search search = {.hosts = hosts,
                            .host_count = count,
                            .usable = xcalloc((size_t)count, sizeof(uint32_t))};

    search_drop_duplicates(&search);
    for (int host = 0; host < count; host++)
        search_drop_bridges(&search, host);
    search_try(&search, (struct address_match){.is_preferred = true});
    search_try(&search,
               (struct address_match){.is_preferred = true, .is_v6 = true});
    for (int i = 0; i < hosts[0]->count; i++) {
        const struct address *address = &hosts[0]->items[i];

        search_try(&search,
                   (struct address_match){.is_v6 = address_is_v6(address),
                                          .neighbour = address});
    }
    search_try(&search, (struct address_match){0});
    search_try(&search, (struct address_match){.is_v6 = true});
    free(search.usable);
    return search.candidates;
}

void net_candidates_release(struct net_candidates *candidates)
{
    for (int i = 0; i < candidates->count; i++)
        free(candidates->addresses[i]);
    candidates->count = 0;
}
