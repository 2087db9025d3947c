#include "base/timer.h"
#include "mesh/mesh_private.h"

enum { CLOSE_SECONDS = 5 };

void mesh_send_on_link(const struct mesh *mesh, struct link *link,
                       struct message *message)
{
    message->from = mesh->slot;
    link_send(link, message, 0);
    message_unref(message);
}

static void child_link_send(struct child_link *child, struct message *message,
                            int to)
{
    mesh_flush_link(child->mesh, child->link, child->bundles, child->slot);
    link_send(child->link, message, to);
}

/* A slot that has yet to reach its parent needs only to hear that the job has
 * failed.  Once the mesh is sealed, its GOODBYE is on the way. */
static bool child_link_takes_broadcast(const struct child_link *child,
                                       const struct message *message, int to)
{
    if (child->slot < 0)
        return false;
    if (child->is_temporary)
        return message->lane == LANE_URGENT && !child->mesh->is_sealed;
    return to == MESSAGE_TO_ALL ||
           mesh_first_on_host(child->mesh, child->slot) == child->slot;
}

static void mesh_send_down(const struct mesh *mesh, struct message *message,
                           int to)
{
    struct child_link *child = NULL;

    LIST_FOREACH (child, &mesh->child_links, entry) {
        if (child_link_takes_broadcast(child, message, to))
            child_link_send(child, message, to);
    }
}

/* Before the mesh is sealed only slot 0 knows the tree, but it sends only to
 * the proxies, whose parents are its children. */
static int mesh_hop_toward(const struct mesh *mesh, int to)
{
    if (mesh->is_sealed || mesh->slot == 0)
        return mesh_next_hop(mesh, to);
    return to == 0 ? mesh->parent : to;
}

struct child_link *mesh_child_toward(const struct mesh *mesh, int to)
{
    struct child_link *child = LIST_FIRST(&mesh->child_links);
    int hop = mesh_hop_toward(mesh, to);

    while (child && (child->slot != hop || hop < 0))
        child = LIST_NEXT(child, entry);
    return child;
}

static void mesh_send_up(struct mesh *mesh, struct message *message, int to)
{
    mesh->has_lost_descendant |=
        message->channel == CHANNEL_MESH && message->kind == MESH_LOST;
    mesh_flush_link(mesh, mesh->uplink, mesh->bundles, mesh->parent);
    if (mesh->uplink)
        link_send(mesh->uplink, message, to);
}

static void mesh_send_local(struct mesh *mesh, struct message *message)
{
    struct local_message *local = xcalloc(1, sizeof(*local));

    local->message = message_ref(message);
    STAILQ_INSERT_TAIL(&mesh->local_messages, local, entry);
    timer_ensure(mesh->local_delivery, 0);
}

void mesh_route(struct mesh *mesh, struct message *message, int to)
{
    struct child_link *child = NULL;

    if (to == mesh->slot)
        mesh_send_local(mesh, message);
    else if (mesh_hop_toward(mesh, to) == mesh->parent)
        mesh_send_up(mesh, message, to);
    else if ((child = mesh_child_toward(mesh, to)))
        child_link_send(child, message, to);
}

void mesh_send(struct mesh *mesh, int to, struct message *message)
{
    message->from = mesh->slot;
    if (to < 0)
        mesh_send_down(mesh, message, to);
    mesh_route(mesh, message, to < 0 ? mesh->slot : to);
    message_unref(message);
}

struct message *mesh_loss_message(int slot, const char *reason)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_LOST, LANE_URGENT);

    buf_pack_int(&message->body, slot);
    buf_pack_string(&message->body, reason);
    return message;
}

void mesh_report_lost(struct mesh *mesh, int slot, const char *reason)
{
    if (!mesh->is_closing)
        mesh_send(mesh, 0, mesh_loss_message(slot, reason));
}

/* The loss is broadcast to our subtree, so that each slot there reports SLOT
 * and not its own parent. */
void mesh_cut_off(struct mesh *mesh, int slot, const char *reason)
{
    link_destroy(mesh->uplink);
    mesh->uplink = NULL;
    if (!mesh->is_closing)
        mesh_send(mesh, MESSAGE_TO_ALL, mesh_loss_message(slot, reason));
}

/* A slot reports its own loss only if it cannot reach its parent. */
static int mesh_on_lost(struct mesh *mesh, int from, struct reader *reader)
{
    int slot = reader_int(reader, 0, mesh->slot_count - 1);
    const char *reason = reader_string(reader, ERROR_TEXT_MAX);

    if (!reader_finished(reader))
        return -1;
    mesh->is_blocked |= from == slot;
    mesh->ops->lost(slot, reason, mesh->arg);
    return 0;
}

static int mesh_on_topology(struct mesh *mesh, struct reader *reader)
{
    if (mesh->is_sealed || tree_unpack(mesh->tree, reader) < 0)
        return -1;
    mesh->is_sealed = true;
    mesh->subtree_size = LIST_EMPTY(&mesh->child_links)
                             ? 1
                             : tree_count_under(mesh->tree, mesh->slot);
    mesh_accept_stop(mesh);
    mesh->ops->sealed(mesh->arg);
    return 0;
}

static int mesh_channel_cb(struct message *message, void *arg)
{
    struct reader reader = message_reader(message);

    if (message->kind == MESH_LOST)
        return mesh_on_lost(arg, message->from, &reader);
    if (message->kind == MESH_PROXY_HELLO)
        return mesh_on_proxy_hello(arg, message->from, &reader);
    if (message->kind == MESH_PROXY_ANSWER && message->from == 0)
        return mesh_on_proxy_answer(arg, &reader);
    if (message->kind == MESH_SUCCESSOR && message->from == 0)
        return mesh_on_successor(arg, &reader);
    if (message->kind == MESH_TOPOLOGY && message->from == 0)
        return mesh_on_topology(arg, &reader);
    return -1;
}

int mesh_deliver(const struct mesh *mesh, struct message *message)
{
    mesh_receive_f callback = mesh->subscribers[message->channel].callback;

    if (!callback || mesh->is_closing)
        return 0;
    return callback(message, mesh->subscribers[message->channel].arg);
}

int mesh_dispatch(struct mesh *mesh, struct message *message, bool from_parent)
{
    if (message->from >= mesh->slot_count || message->to >= mesh->slot_count)
        return -1;
    if (message->channel == CHANNEL_MESH && message->kind == MESH_BUNDLE)
        return mesh_on_bundle(mesh, message, from_parent);
    if (message->to < 0) {
        if (!from_parent)
            return -1;
        mesh_send_down(mesh, message, message->to);
    } else if (message->to != mesh->slot) {
        mesh_route(mesh, message, message->to);
        return 0;
    }
    return mesh_deliver(mesh, message);
}

static struct message *mesh_take_local(struct mesh *mesh)
{
    struct local_message *local = STAILQ_FIRST(&mesh->local_messages);

    if (!local)
        return NULL;
    struct message *message = local->message;
    STAILQ_REMOVE_HEAD(&mesh->local_messages, entry);
    free(local);
    return message;
}

static void local_delivery_cb(void *arg)
{
    struct message *message = NULL;

    while ((message = mesh_take_local(arg))) {
        mesh_deliver(arg, message);
        message_unref(message);
    }
}

static void uplink_received_cb(struct link *link, struct message *message,
                               void *arg)
{
    struct mesh *mesh = arg;

    if (mesh_dispatch(mesh, message, true) < 0)
        mesh_cut_off(mesh, mesh->parent, "it sent a malformed message");
}

static void uplink_ended_cb(struct link *link, enum link_end end,
                            const char *reason, void *arg)
{
    struct mesh *mesh = arg;

    mesh_cut_off(mesh, mesh->parent, reason);
}

void mesh_set_uplink(struct mesh *mesh, struct link *link, int parent)
{
    static const struct link_ops ops = {.received = uplink_received_cb,
                                        .ended = uplink_ended_cb};

    mesh->uplink = link;
    mesh->parent = parent;
    link_set_owner(link, &ops, mesh);
    link_set_timeout(link, mesh->peer_timeout);
    /* Until now, the other slots' messages could not have been passed on. */
    mesh_admit(mesh, true);
}

void mesh_seal(struct mesh *mesh)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_TOPOLOGY, LANE_BULK);

    mesh->is_sealed = true;
    mesh_accept_stop(mesh);
    tree_pack(mesh->tree, &message->body);
    mesh_send_down(mesh, message, MESSAGE_TO_ALL);
    message_unref(message);
}

static void close_deadline_cb(void *arg)
{
    const struct mesh *mesh = arg;

    mesh->ops->closed(mesh->arg);
}

void mesh_check_closed(struct mesh *mesh)
{
    if (mesh->is_closing && LIST_EMPTY(&mesh->child_links))
        timer_start(mesh->close_deadline, 0);
}

void mesh_close(struct mesh *mesh)
{
    mesh->is_closing = true;
    mesh_accept_stop(mesh);
    mesh_drop_child_links(mesh, true);
    timer_ensure(mesh->close_deadline, CLOSE_SECONDS);
    mesh_check_closed(mesh);
}

static int mesh_open(struct mesh *mesh, struct successor *entry,
                     struct error *error)
{
    mesh->inherits_proxies = entry && entry->has_proxies;
    if (mesh->inherits_proxies)
        buf_append(&mesh->inherited_proxies, entry->proxies.data,
                   entry->proxies.length);
    mesh->tls = tls_create(mesh->slot, error);
    if (!mesh->tls || mesh_accept_open(mesh, entry, error) < 0)
        return -1;
    if (mesh->slot != 0)
        mesh->join = join_create(mesh);
    return 0;
}

struct mesh *mesh_create(struct event_base *loop,
                         const struct mesh_config *config,
                         const struct mesh_ops *ops, void *arg,
                         struct error *error)
{
    struct mesh *mesh = xcalloc(1, sizeof(*mesh));

    mesh->loop = loop;
    mesh->slot = config->slot;
    mesh->slot_count = config->slot_count;
    mesh->peer_timeout = config->peer_timeout;
    mesh->proxy_timeout = config->proxy_timeout;
    mesh->follows_hosts = config->follows_hosts;
    mesh->ops = ops;
    mesh->arg = arg;
    mesh->parent = -1;
    mesh->listener_config = config->listener;
    mesh->successor.socket = -1;
    mesh->tree = tree_create(config->slot_count, config->follows_hosts);
    LIST_INIT(&mesh->child_links);
    STAILQ_INIT(&mesh->local_messages);
    mesh->local_delivery = timer_create_oneshot(loop, local_delivery_cb, mesh);
    mesh->close_deadline = timer_create_oneshot(loop, close_deadline_cb, mesh);
    mesh_combine_open(mesh);
    mesh_subscribe(mesh, CHANNEL_MESH, mesh_channel_cb, mesh);
    if (mesh->slot_count > 1 && mesh_open(mesh, config->entry, error) < 0) {
        mesh_destroy(mesh);
        return NULL;
    }
    return mesh;
}

void mesh_destroy(struct mesh *mesh)
{
    struct message *message = NULL;

    if (!mesh)
        return;
    mesh_accept_stop(mesh);
    join_destroy(mesh->join);
    mesh_drop_child_links(mesh, false);
    link_destroy_at_exit(mesh->uplink);
    while ((message = mesh_take_local(mesh)))
        message_unref(message);
    mesh_combine_close(mesh);
    timer_destroy(mesh->local_delivery);
    timer_destroy(mesh->close_deadline);
    tree_destroy(mesh->tree);
    tls_destroy(mesh->tls);
    successor_release(&mesh->successor);
    buf_release(&mesh->inherited_proxies);
    for (int i = 0; i < mesh->proxy_count; i++)
        free(mesh->proxies[i].contact);
    free(mesh);
}

void mesh_write_record(const struct mesh *mesh, struct buf *text)
{
    contact_record_format(mesh->secret, listener_contact(mesh->listener), text);
}

const char *mesh_tag(const struct mesh *mesh)
{
    return mesh->tag;
}

void mesh_subscribe(struct mesh *mesh, enum channel channel,
                    mesh_receive_f callback, void *arg)
{
    mesh->subscribers[channel].callback = callback;
    mesh->subscribers[channel].arg = arg;
}

int mesh_first_on_host(const struct mesh *mesh, int slot)
{
    return tree_first_on_host(mesh->tree, slot);
}

bool mesh_is_blocked(const struct mesh *mesh)
{
    return mesh->is_blocked;
}

int mesh_slot(const struct mesh *mesh)
{
    return mesh->slot;
}

int mesh_slot_count(const struct mesh *mesh)
{
    return mesh->slot_count;
}

const struct traffic *mesh_traffic(const struct mesh *mesh)
{
    return &mesh->traffic;
}

int mesh_parent(const struct mesh *mesh)
{
    return mesh->parent;
}

int mesh_next_hop(const struct mesh *mesh, int to)
{
    return tree_next_hop(mesh->tree, mesh->slot, to);
}

bool mesh_is_under(const struct mesh *mesh, int slot, int top)
{
    return tree_is_under(mesh->tree, slot, top);
}
