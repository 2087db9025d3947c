#include "plan/net_candidates.h"

#include <stdlib.h>
#include <string.h>

struct search {
    const struct addresses *const *hosts;
    int host_count;
    uint32_t *usable; /* by host, a bit for each address */
    struct net_candidates candidates;
};

/* The properties that all addresses of one candidate must have. */
struct address_match {
    bool is_v6;
    bool is_preferred;
    const struct address *neighbour; /* an address on their subnet, or NULL */
};

struct host_address {
    const char *text;
    int host;
    int index;
};

static int host_addresses_compare(const void *left, const void *right)
{
    return strcmp(((const struct host_address *)left)->text,
                  ((const struct host_address *)right)->text);
}

/* Mark as usable every address that is neither secondary nor on two hosts. */
static void search_drop_duplicates(const struct search *search)
{
    struct host_address *entries =
        xcalloc((size_t)search->host_count * ADDRESSES_MAX, sizeof(*entries));
    size_t count = 0;

    for (int host = 0; host < search->host_count; host++) {
        for (int i = 0; i < search->hosts[host]->count; i++) {
            entries[count++] = (struct host_address){
                search->hosts[host]->items[i].text, host, i};
            search->usable[host] |=
                (uint32_t)!search->hosts[host]->items[i].is_secondary << i;
        }
    }
    qsort(entries, count, sizeof(*entries), host_addresses_compare);
    for (size_t i = 1; i < count; i++) {
        if (host_addresses_compare(&entries[i - 1], &entries[i]) != 0 ||
            entries[i - 1].host == entries[i].host)
            continue;
        search->usable[entries[i - 1].host] &= ~(1U << entries[i - 1].index);
        search->usable[entries[i].host] &= ~(1U << entries[i].index);
    }
    free(entries);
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
                                         struct address_match match)
{
    for (int i = 0; i < search->hosts[host]->count; i++) {
        const struct address *address = &search->hosts[host]->items[i];

        if (search->usable[host] >> i & 1 &&
            address_is_v6(address) == match.is_v6 &&
            (address->is_preferred || !match.is_preferred) &&
            (!match.neighbour ||
             addresses_share_subnet(match.neighbour, address)))
            return address;
    }
    return NULL;
}

static void search_add_candidate(struct search *search,
                                 struct address_match match)
{
    size_t size = (size_t)search->host_count * sizeof(struct address *);
    const struct address **candidate = xcalloc(1, size);
    struct net_candidates *candidates = &search->candidates;
    bool is_new = candidates->count < NET_CANDIDATES_MAX;

    for (int host = 0; host < search->host_count && is_new; host++) {
        candidate[host] = search_pick(search, host, match);
        is_new = candidate[host] != NULL;
    }
    for (int i = 0; i < candidates->count && is_new; i++)
        is_new = memcmp(candidates->addresses[i], candidate, size) != 0;
    if (is_new)
        candidates->addresses[candidates->count++] = candidate;
    else
        free(candidate);
}

/* The order of preference is the addresses that the batch system uses, then
 * each subnet that all hosts are on, and last each host's first address, which
 * works if a router connects them. */
struct net_candidates net_candidates_find(const struct addresses *const *hosts,
                                          int count)
{
    struct search search = {.hosts = hosts,
                            .host_count = count,
                            .usable = xcalloc((size_t)count, sizeof(uint32_t))};

    search_drop_duplicates(&search);
    for (int host = 0; host < count; host++)
        search_drop_bridges(&search, host);
    search_add_candidate(&search, (struct address_match){.is_preferred = true});
    search_add_candidate(
        &search, (struct address_match){.is_preferred = true, .is_v6 = true});
    for (int i = 0; i < hosts[0]->count; i++) {
        const struct address *address = &hosts[0]->items[i];

        search_add_candidate(
            &search, (struct address_match){.is_v6 = address_is_v6(address),
                                            .neighbour = address});
    }
    search_add_candidate(&search, (struct address_match){0});
    search_add_candidate(&search, (struct address_match){.is_v6 = true});
    free(search.usable);
    return search.candidates;
}

void net_candidates_release(struct net_candidates *candidates)
{
    for (int i = 0; i < candidates->count; i++)
        free(candidates->addresses[i]);
    candidates->count = 0;
}
