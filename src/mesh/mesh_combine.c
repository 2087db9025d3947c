/* Combines the messages that many slots exchange with slot 0 at once, so that
 * each link carries them as a few bundles.  Whatever else is sent on a link
 * first flushes its bundles, which keeps the order of each lane. */
#include <stdlib.h>

#include "base/timer.h"
#include "mesh/mesh_private.h"

/* A round that a failure has left incomplete is forgotten in the end. */
enum { ROUNDS_MAX = 1024 };

/* The longest that a slot holds a reply.  Until the mesh is sealed it cannot
 * know how many are to come, so the last slot's join always waits that long. */
static const double hold_seconds = 0.25;
static const double join_hold_seconds_per_slot = 1e-5;

struct round {
    enum channel channel;
    int kind;
    int number;
    int missing; /* replies from this slot's subtree */
    TAILQ_ENTRY(round) entry;
};

/* The urgent bundle goes first, as its messages would have. */
void mesh_flush_link(const struct mesh *mesh, struct link *link,
                     struct bundle bundles[BUNDLE_LANES], int to)
{
    for (int lane = 0; lane < BUNDLE_LANES; lane++) {
        if (bundles[lane].body.length == 0)
            continue;
        struct message *message =
            message_create(CHANNEL_MESH, MESH_BUNDLE, (enum lane)lane);
        message->from = mesh->slot;
        message->body = bundle_take(&bundles[lane]);
        if (link)
            link_send(link, message, to);
        message_unref(message);
    }
}

static void flush_up_cb(void *arg)
{
    struct mesh *mesh = arg;

    timer_stop(mesh->flush_up);
    mesh_flush_link(mesh, mesh->uplink, mesh->bundles, mesh->parent);
}

static void flush_down_cb(void *arg)
{
    const struct mesh *mesh = arg;
    struct child_link *child = NULL;

    LIST_FOREACH (child, &mesh->child_links, entry)
        mesh_flush_link(mesh, child->link, child->bundles, child->slot);
}

static void round_destroy(struct mesh *mesh, struct round *round)
{
    TAILQ_REMOVE(&mesh->rounds, round, entry);
    mesh->round_count--;
    free(round);
}

static struct round *mesh_find_round(struct mesh *mesh,
                                     const struct bundle_entry *reply)
{
    const struct message *message = reply->message;
    struct round *round = NULL;

    TAILQ_FOREACH (round, &mesh->rounds, entry) {
        if (round->number == reply->round && round->kind == message->kind &&
            round->channel == message->channel)
            return round;
    }
    if (mesh->round_count == ROUNDS_MAX)
        round_destroy(mesh, TAILQ_FIRST(&mesh->rounds));
    round = xcalloc(1, sizeof(*round));
    *round = (struct round){.channel = message->channel,
                            .kind = message->kind,
                            .number = reply->round,
                            .missing = mesh->subtree_size};
    TAILQ_INSERT_TAIL(&mesh->rounds, round, entry);
    mesh->round_count++;
    return round;
}

/* Count REPLY, and return whether it is the last of its round. */
static bool mesh_count_reply(struct mesh *mesh,
                             const struct bundle_entry *reply)
{
    if (reply->round == MESH_NO_ROUND || !mesh->is_sealed)
        return false;
    struct round *round = mesh_find_round(mesh, reply);
    if (--round->missing > 0)
        return false;
    round_destroy(mesh, round);
    return true;
}

/* Add ENTRY to the bundles of LINK, which leads to the neighbour TO.  Return
 * false if it is too large for any bundle. */
static bool mesh_add_to_bundle(const struct mesh *mesh, struct link *link,
                               struct bundle bundles[BUNDLE_LANES], int to,
                               const struct bundle_entry *entry)
{
    struct bundle *bundle = &bundles[entry->message->lane];

    if (!bundle_has_room(bundle, entry->message))
        mesh_flush_link(mesh, link, bundles, to);
    if (!bundle_has_room(bundle, entry->message))
        return false;
    bundle_add(bundle, entry);
    return true;
}

void mesh_combine_up(struct mesh *mesh, const struct bundle_entry *reply)
{
    struct message *message = reply->message;

    message->from = reply->slot;
    if (mesh->slot == 0 || tree_is_flat(mesh->tree) ||
        !mesh_add_to_bundle(mesh, mesh->uplink, mesh->bundles, mesh->parent,
                            reply))
        mesh_route(mesh, message, 0);
    else if (mesh_count_reply(mesh, reply) || mesh->has_lost_descendant)
        flush_up_cb(mesh);
    else
        timer_ensure(mesh->flush_up,
                     mesh->is_sealed
                         ? hold_seconds
                         : join_hold_seconds_per_slot * mesh->slot_count);
}

static void mesh_combine_down(struct mesh *mesh,
                              const struct bundle_entry *entry)
{
    struct child_link *child = mesh_child_toward(mesh, entry->slot);

    if (child && !tree_is_flat(mesh->tree) &&
        mesh_add_to_bundle(mesh, child->link, child->bundles, child->slot,
                           entry))
        timer_ensure(mesh->flush_down, 0);
    else
        mesh_route(mesh, entry->message, entry->slot);
}

void mesh_reply(struct mesh *mesh, int round, struct message *message)
{
    mesh_combine_up(mesh, &(struct bundle_entry){mesh->slot, round, message});
    message_unref(message);
}

void mesh_scatter(struct mesh *mesh, int to, struct message *message)
{
    mesh_combine_down(mesh, &(struct bundle_entry){to, MESH_NO_ROUND, message});
    message_unref(message);
}

static int entry_from_child_cb(const struct bundle_entry *entry, void *arg)
{
    struct mesh *mesh = arg;

    if (mesh->slot != 0) {
        mesh_combine_up(mesh, entry);
        return 0;
    }
    entry->message->from = entry->slot;
    return mesh_deliver(mesh, entry->message);
}

static int entry_from_parent_cb(const struct bundle_entry *entry, void *arg)
{
    struct mesh *mesh = arg;

    entry->message->to = entry->slot;
    if (entry->slot == mesh->slot)
        return mesh_deliver(mesh, entry->message);
    mesh_combine_down(mesh, entry);
    return 0;
}

int mesh_on_bundle(struct mesh *mesh, const struct message *bundle,
                   bool from_parent)
{
    if (bundle->lane == LANE_FILES)
        return -1;
    return bundle_unpack(
        bundle, mesh->slot_count,
        from_parent ? entry_from_parent_cb : entry_from_child_cb, mesh);
}

void mesh_combine_open(struct mesh *mesh)
{
    TAILQ_INIT(&mesh->rounds);
    mesh->flush_up = timer_create_oneshot(mesh->loop, flush_up_cb, mesh);
    mesh->flush_down = timer_create_oneshot(mesh->loop, flush_down_cb, mesh);
}

void mesh_combine_close(struct mesh *mesh)
{
    for (struct round *next = TAILQ_FIRST(&mesh->rounds); next;) {
        struct round *round = next;

        next = TAILQ_NEXT(round, entry);
        free(round);
    }
    mesh_flush_link(mesh, NULL, mesh->bundles, 0);
    timer_destroy(mesh->flush_up);
    timer_destroy(mesh->flush_down);
}
