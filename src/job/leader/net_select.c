#include "job/leader/net_select.h"

#include <stdlib.h>

#include "job/proto/protocol.h"
#include "plan/net_candidates.h"

#define NETWORK_HINT                                                           \
    "if a firewall is in the way, have a range of ports opened between the "   \
    "hosts and give it to --ports; or name another network with --network"

/* A host here is a network namespace, and its first slot speaks for it. */
struct routing {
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

struct routing *routing_create(struct mesh *mesh,
                               const struct locality *locality,
                               const struct inventory *inventories,
                               const struct discovery_reply *replies)
{
    struct routing *routing = xcalloc(1, sizeof(*routing));
    size_t count = (size_t)mesh_slot_count(mesh);
    const struct addresses **lists = xcalloc(count, sizeof(struct addresses *));

    *routing = (struct routing){.mesh = mesh,
                                .inventories = inventories,
                                .replies = replies,
                                .host_of = xcalloc(count, sizeof(int)),
                                .first_slots = xcalloc(count, sizeof(int))};
    for (int i = 0; i < (int)count; i++) {
        if (locality[i].network == i) {
            lists[routing->host_count] = &replies[i].addresses;
            routing->first_slots[routing->host_count] = i;
            routing->host_of[i] = routing->host_count++;
        }
        routing->host_of[i] = routing->host_of[locality[i].network];
    }
    routing->candidates = net_candidates_find(lists, routing->host_count);
    free(lists);
    return routing;
}

void routing_destroy(struct routing *routing)
{
    if (!routing)
        return;
    net_candidates_release(&routing->candidates);
    free(routing->reached);
    free(routing->first_slots);
    free(routing->host_of);
    free(routing);
}

bool routing_spans_hosts(const struct routing *routing)
{
    return routing->host_count > 1;
}

static int routing_next_host(const struct routing *routing, int host)
{
    return (host + 1) % routing->host_count;
}

static void routing_ask(const struct routing *routing, int slot)
{
    int next = routing_next_host(routing, routing->host_of[slot]);
    struct message *message =
        message_create(CHANNEL_JOB, JOB_NET_TEST, LANE_BULK);
    struct strv addresses = {0};

    for (int i = 0; i < routing->candidates.count &&
                    routing->first_slots[routing->host_of[slot]] == slot;
         i++)
        strv_append(&addresses, routing->candidates.addresses[i][next]->text);
    net_probe_target_pack(
        &routing->replies[routing->first_slots[next]].probe_target,
        &message->body);
    strv_pack(&addresses, &message->body);
    strv_release(&addresses);
    mesh_send(routing->mesh, slot, message);
}

bool routing_sound(struct routing *routing)
{
    if (!routing_spans_hosts(routing) || routing->candidates.count == 0)
        return false;
    routing->reached = xcalloc((size_t)routing->host_count, sizeof(unsigned));
    for (int i = 0; i < mesh_slot_count(routing->mesh); i++)
        routing_ask(routing, i);
    return true;
}

void routing_add(struct routing *routing, int slot, struct reader *reader)
{
    unsigned reached =
        (unsigned)reader_int(reader, 0, (1 << NET_CANDIDATES_MAX) - 1);
    int host = routing->host_of[slot];

    if (!routing->reached || routing->first_slots[host] != slot)
        return;
    routing->reached[host] = reached;
    routing->choice = 0;
    for (int i = 0; i < routing->candidates.count; i++) {
        routing->votes[i] += (int)(reached >> i & 1);
        if (routing->votes[i] > routing->votes[routing->choice])
            routing->choice = i;
    }
}

const struct address *routing_address_of(const struct routing *routing,
                                         int slot)
{
    return routing->candidates.count > 0
               ? routing->candidates
                     .addresses[routing->choice][routing->host_of[slot]]
               : NULL;
}

static void routing_judge_host(const struct routing *routing, int host,
                               struct findings *findings)
{
    int slot = routing->first_slots[host];
    int next = routing->first_slots[routing_next_host(routing, host)];
    const struct address *own = routing_address_of(routing, slot);
    struct finding_key key = {routing->inventories[slot].host, CHECK_NETWORK,
                              SEVERITY_FAILURE, NETWORK_HINT};

    if (!own)
        findings_add(findings, key,
                     "the hosts have no addresses of one kind that are theirs "
                     "alone");
    else if (routing->replies[next].probe_target.port == 0)
        findings_add(findings, key, "%s has no free port to be called on",
                     routing->inventories[next].host);
    else if (!(routing->reached[host] >> routing->choice & 1))
        findings_add(findings, key, "cannot connect to %s at %s port %d",
                     routing->inventories[next].host,
                     routing_address_of(routing, next)->text,
                     routing->replies[next].probe_target.port);
    else
        findings_add(
            findings,
            (struct finding_key){key.host, key.check, SEVERITY_OK, NULL},
            "TCP uses IPv%d on %s, and reaches the next host",
            address_is_v6(own) ? 6 : 4, own->interface);
}

void routing_judge(const struct routing *routing, struct findings *findings)
{
    for (int i = 0; routing_spans_hosts(routing) && i < routing->host_count;
         i++)
        routing_judge_host(routing, i, findings);
}
