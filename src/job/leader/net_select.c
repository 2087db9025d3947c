#include "job/leader/net_select.h"

#include <stdlib.h>

#include "job/proto/protocol.h"
#include "plan/net_candidates.h"

#define NETWORK_HINT                                                           \
    "if a firewall is in the way, have a range of ports opened between the "   \
    "hosts and give it to --ports; or name another network with --network"

/* A host here is a network namespace, and its first slot speaks for it. */
struct net_select {
    struct mesh *mesh;
    const struct inventory *inventories;
    const struct discovery_reply *replies;
    int *host_of;     /* by slot */
    int *first_slots; /* by host */
    int host_count;
    struct net_candidates candidates;
    unsigned *reached; /* by host, a bit for each route; NULL unless sounded */
    int votes[NET_CANDIDATES_MAX]; /* how many hosts have each bit */
    int choice;                    /* the first of those with the most */
};

struct net_select *net_select_create(struct mesh *mesh,
                                     const struct locality *locality,
                                     const struct inventory *inventories,
                                     const struct discovery_reply *replies)
{
    struct net_select *net_select = xcalloc(1, sizeof(*net_select));
    size_t count = (size_t)mesh_slot_count(mesh);
    const struct addresses **lists = xcalloc(count, sizeof(struct addresses *));

    *net_select =
        (struct net_select){.mesh = mesh,
                            .inventories = inventories,
                            .replies = replies,
                            .host_of = xcalloc(count, sizeof(int)),
                            .first_slots = xcalloc(count, sizeof(int))};
    for (int i = 0; i < (int)count; i++) {
        if (locality[i].network == i) {
            lists[net_select->host_count] = &replies[i].addresses;
            net_select->first_slots[net_select->host_count] = i;
            net_select->host_of[i] = net_select->host_count++;
        }
        net_select->host_of[i] = net_select->host_of[locality[i].network];
    }
    net_select->candidates = net_candidates_find(lists, net_select->host_count);
    free(lists);
    return net_select;
}

void net_select_destroy(struct net_select *net_select)
{
    if (!net_select)
        return;
    net_candidates_release(&net_select->candidates);
    free(net_select->reached);
    free(net_select->first_slots);
    free(net_select->host_of);
    free(net_select);
}

bool net_select_spans_hosts(const struct net_select *net_select)
{
    return net_select->host_count > 1;
}

static int net_select_next_host(const struct net_select *net_select, int host)
{
    return (host + 1) % net_select->host_count;
}

static void net_select_ask(const struct net_select *net_select, int slot)
{
    int next = net_select_next_host(net_select, net_select->host_of[slot]);
    struct message *message =
        message_create(CHANNEL_JOB, JOB_NET_TEST, LANE_BULK);
    struct strv addresses = {0};

    for (int i = 0; i < net_select->candidates.count &&
                    net_select->first_slots[net_select->host_of[slot]] == slot;
         i++)
        strv_append(&addresses,
                    net_select->candidates.addresses[i][next]->text);
    net_probe_target_pack(
        &net_select->replies[net_select->first_slots[next]].probe_target,
        &message->body);
    strv_pack(&addresses, &message->body);
    strv_release(&addresses);
    mesh_send(net_select->mesh, slot, message);
}

bool net_select_start_test(struct net_select *net_select)
{
    if (!net_select_spans_hosts(net_select) ||
        net_select->candidates.count == 0)
        return false;
    net_select->reached =
        xcalloc((size_t)net_select->host_count, sizeof(unsigned));
    for (int i = 0; i < mesh_slot_count(net_select->mesh); i++)
        net_select_ask(net_select, i);
    return true;
}

void net_select_add(struct net_select *net_select, int slot,
                    struct reader *reader)
{
    unsigned reached =
        (unsigned)reader_int(reader, 0, (1 << NET_CANDIDATES_MAX) - 1);
    int host = net_select->host_of[slot];

    if (!net_select->reached || net_select->first_slots[host] != slot)
        return;
    net_select->reached[host] = reached;
    net_select->choice = 0;
    for (int i = 0; i < net_select->candidates.count; i++) {
        net_select->votes[i] += (int)(reached >> i & 1);
        if (net_select->votes[i] > net_select->votes[net_select->choice])
            net_select->choice = i;
    }
}

const struct address *net_select_address_of(const struct net_select *net_select,
                                            int slot)
{
    return net_select->candidates.count > 0
               ? net_select->candidates
                     .addresses[net_select->choice][net_select->host_of[slot]]
               : NULL;
}

static void net_select_check_host(const struct net_select *net_select, int host,
                                  struct findings *findings)
{
    int slot = net_select->first_slots[host];
    int next = net_select->first_slots[net_select_next_host(net_select, host)];
    const struct address *own = net_select_address_of(net_select, slot);
    struct finding_key key = {net_select->inventories[slot].host, CHECK_NETWORK,
                              SEVERITY_FAILURE, NETWORK_HINT};

    if (!own)
        findings_add(findings, key,
                     "the hosts have no addresses of one kind that are theirs "
                     "alone");
    else if (net_select->replies[next].probe_target.port == 0)
        findings_add(findings, key, "%s has no free port to be called on",
                     net_select->inventories[next].host);
    else if (!(net_select->reached[host] >> net_select->choice & 1))
        findings_add(findings, key, "cannot connect to %s at %s port %d",
                     net_select->inventories[next].host,
                     net_select_address_of(net_select, next)->text,
                     net_select->replies[next].probe_target.port);
    else
        findings_add(
            findings,
            (struct finding_key){key.host, key.check, SEVERITY_OK, NULL},
            "TCP uses IPv%d on %s, and reaches the next host",
            address_is_v6(own) ? 6 : 4, own->interface);
}

void net_select_check(const struct net_select *net_select,
                      struct findings *findings)
{
    for (int i = 0;
         net_select_spans_hosts(net_select) && i < net_select->host_count; i++)
        net_select_check_host(net_select, i, findings);
}
