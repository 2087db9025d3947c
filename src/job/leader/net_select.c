#include "job/leader/net_select.h"

#include <stdlib.h>

#include "job/proto/protocol.h"
#include "plan/net_candidates.h"

#define NETWORK_HINT                                                           \
    "if a firewall blocks the connection, have a range of TCP ports opened "   \
    "between the hosts and give it to --ports; or name another network with "  \
    "--network"

/* A host here is a network namespace, represented by its first slot. */
struct net_select {
    struct mesh *mesh;
    const struct inventory *inventories;
    const struct addresses_msg *replies;
    int *host_of;     /* by slot */
    int *first_slots; /* by host */
    int host_count;
    struct net_candidates candidates;
    /* By host, a bit for each candidate on which it reached the next host.
     * NULL unless the test was started. */
    unsigned *reached;
    int votes[NET_CANDIDATES_MAX]; /* how many hosts have each bit */
    int choice;                    /* the first candidate with the most votes */
};

struct net_select *net_select_create(struct mesh *mesh,
                                     const struct locality *locality,
                                     const struct inventory *inventories,
                                     const struct addresses_msg *replies)
{
    struct net_select *selector = xcalloc(1, sizeof(*selector));
    size_t count = (size_t)mesh_slot_count(mesh);
    const struct addresses **lists = xcalloc(count, sizeof(struct addresses *));

    *selector = (struct net_select){.mesh = mesh,
                                    .inventories = inventories,
                                    .replies = replies,
                                    .host_of = xcalloc(count, sizeof(int)),
                                    .first_slots = xcalloc(count, sizeof(int))};
    for (int i = 0; i < (int)count; i++) {
        if (locality[i].network == i) {
            lists[selector->host_count] = &replies[i].addresses;
            selector->first_slots[selector->host_count] = i;
            selector->host_of[i] = selector->host_count++;
        }
        selector->host_of[i] = selector->host_of[locality[i].network];
    }
    selector->candidates = net_candidates_find(lists, selector->host_count);
    free(lists);
    return selector;
}

void net_select_destroy(struct net_select *selector)
{
    if (!selector)
        return;
    net_candidates_release(&selector->candidates);
    free(selector->reached);
    free(selector->first_slots);
    free(selector->host_of);
    free(selector);
}

bool net_select_spans_hosts(const struct net_select *selector)
{
    return selector->host_count > 1;
}

static int net_select_next_host(const struct net_select *selector, int host)
{
    return (host + 1) % selector->host_count;
}

static void net_select_send_test(const struct net_select *selector, int slot)
{
    int next = net_select_next_host(selector, selector->host_of[slot]);
    struct net_test_msg test = {
        .target = selector->replies[selector->first_slots[next]].probe_target};
    bool is_tester = net_select_spans_hosts(selector) &&
                     selector->first_slots[selector->host_of[slot]] == slot;

    for (int i = 0; i < selector->candidates.count && is_tester; i++)
        strv_append(&test.addresses,
                    selector->candidates.addresses[i][next]->text);
    mesh_scatter(selector->mesh, slot, protocol_pack_net_test(&test));
    strv_release(&test.addresses);
}

void net_select_start_test(struct net_select *selector)
{
    selector->reached = xcalloc((size_t)selector->host_count, sizeof(unsigned));
    for (int i = 0; i < mesh_slot_count(selector->mesh); i++)
        net_select_send_test(selector, i);
}

void net_select_add(struct net_select *selector, int slot, unsigned reached)
{
    int host = selector->host_of[slot];

    if (!selector->reached || selector->first_slots[host] != slot)
        return;
    selector->reached[host] = reached;
    selector->choice = 0;
    for (int i = 0; i < selector->candidates.count; i++) {
        selector->votes[i] += (int)(reached >> i & 1);
        if (selector->votes[i] > selector->votes[selector->choice])
            selector->choice = i;
    }
}

const struct address *net_select_address_of(const struct net_select *selector,
                                            int slot)
{
    return selector->candidates.count > 0
               ? selector->candidates
                     .addresses[selector->choice][selector->host_of[slot]]
               : NULL;
}

static void net_select_check_host(const struct net_select *selector, int host,
                                  struct findings *findings)
{
    int slot = selector->first_slots[host];
    int next = selector->first_slots[net_select_next_host(selector, host)];
    const struct address *own = net_select_address_of(selector, slot);
    struct finding_key key = {selector->inventories[slot].host, CHECK_NETWORK,
                              SEVERITY_FAILURE, NETWORK_HINT};

    if (!own)
        findings_add(findings, key,
                     "no usable network: every host needs a unique address in "
                     "the same IP family");
    else if (selector->replies[next].probe_target.port == 0)
        findings_add(findings, key, "%s has no free TCP port to listen on",
                     selector->inventories[next].host);
    else if (!(selector->reached[host] >> selector->choice & 1))
        findings_add(findings, key, "cannot connect to %s at %s port %d",
                     selector->inventories[next].host,
                     net_select_address_of(selector, next)->text,
                     selector->replies[next].probe_target.port);
    else
        findings_add(
            findings,
            (struct finding_key){key.host, key.check, SEVERITY_OK, NULL},
            "TCP uses IPv%d on %s, and reaches the next host",
            address_is_v6(own) ? 6 : 4, own->interface);
}

void net_select_check(const struct net_select *selector,
                      struct findings *findings)
{
    for (int i = 0;
         net_select_spans_hosts(selector) && i < selector->host_count; i++)
        net_select_check_host(selector, i, findings);
}
