/* The listening side of joining the mesh, the tree of links between a job's
 * launchers: accepts child slots and, at slot 0 or a proxy, new slots that have
 * yet to learn their parent.  mesh_private.h describes the handshake. */
#include <limits.h>

#include "base/job_limits.h"
#include "mesh/mesh_private.h"

/* This bounds the descriptors and memory when many slots join at once.  The
 * listener then pauses, unless a child is still to attach, for which those
 * slots may be waiting.  That is why a proxy has no children. */
enum { TEMPORARY_LINKS_MAX = 64 };

static void mesh_count_temporary_links(struct mesh *mesh, int change)
{
    mesh->temporary_link_count += change;
    bool is_full = mesh->temporary_link_count >= TEMPORARY_LINKS_MAX &&
                   mesh->expected_attach_count == 0;

    if (mesh->listener)
        listener_pause(mesh->listener, !mesh->admits || is_full);
}

void mesh_expect_attach(struct mesh *mesh, int change)
{
    mesh->expected_attach_count += change;
    mesh_count_temporary_links(mesh, 0);
}

static void child_link_set_temporary(struct child_link *child,
                                     bool is_temporary)
{
    mesh_count_temporary_links(child->mesh, is_temporary - child->is_temporary);
    child->is_temporary = is_temporary;
}

static void child_link_destroy(struct child_link *child)
{
    child_link_set_temporary(child, false);
    LIST_REMOVE(child, entry);
    mesh_flush_link(child->mesh, NULL, child->bundles, 0);
    message_unref(child->introduction);
    link_destroy(child->link);
    free(child);
}

/* Destroy CHILD and, unless REASON is NULL, report its slot as lost. */
static void child_link_drop(struct child_link *child, const char *reason)
{
    struct mesh *mesh = child->mesh;
    int slot = child->slot;

    child_link_destroy(child);
    if (slot >= 0 && reason)
        mesh_report_lost(mesh, slot, reason);
    mesh_check_closed(mesh);
}

static void child_link_identify(struct child_link *child, int slot)
{
    child->slot = slot;
    link_set_timeout(child->link, child->mesh->peer_timeout);
}

/* The slot has reached its parent, so slot 0 may count on it from now on. */
static void child_link_adopt(struct child_link *child)
{
    child_link_set_temporary(child, false);
    mesh_combine_up(child->mesh,
                    &(struct bundle_entry){child->slot, MESH_NO_ROUND,
                                           child->introduction});
    message_unref(child->introduction);
    child->introduction = NULL;
}

/* A slot that is neither welcomed nor refused reads the rendezvous again, and
 * learns there why the job has ended. */
static void child_link_answer(struct child_link *child, int slot, int parent,
                              const char *text)
{
    const struct mesh *mesh = child->mesh;

    child->ticket = 0;
    if (parent < 0 && !(text && text[0])) {
        child_link_drop(child, NULL);
        return;
    }
    struct message *message = message_create(
        CHANNEL_MESH, parent < 0 ? MESH_REFUSE : MESH_WELCOME, LANE_URGENT);
    if (parent >= 0) {
        child_link_identify(child, slot);
        buf_pack_int(&message->body, (int)(mesh->peer_timeout * 1000));
        buf_pack_int(&message->body, parent);
    }
    buf_pack_string(&message->body, text);
    mesh_send_on_link(mesh, child->link, message);
    if (parent == mesh->slot)
        child_link_adopt(child);
}

static void child_link_pass_hello_on(struct child_link *child,
                                     const struct hello *hello)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_PROXY_HELLO, LANE_URGENT);

    child->ticket = ++child->mesh->last_ticket;
    buf_pack_int(&message->body, child->ticket);
    buf_pack_int(&message->body, hello->slot);
    hello_pack(hello, &message->body);
    mesh_reply(child->mesh, MESH_NO_ROUND, message);
}

int mesh_on_proxy_answer(struct mesh *mesh, struct reader *reader)
{
    int ticket = reader_int(reader, 1, INT_MAX);
    int slot = reader_int(reader, 0, SLOTS_MAX - 1);
    int parent = reader_int(reader, -1, mesh->slot_count - 1);
    const char *text = reader_string(reader, FRAME_BODY_MAX / 2);
    struct child_link *child = LIST_FIRST(&mesh->child_links);

    if (!reader_finished(reader) || (parent >= 0 && slot >= mesh->slot_count))
        return -1;
    while (child && child->ticket != ticket)
        child = LIST_NEXT(child, entry);
    if (child)
        child_link_answer(child, slot, parent, text);
    else if (parent >= 0)
        mesh_report_lost(mesh, slot, LINK_BROKEN_REASON);
    return 0;
}

static void child_link_on_hello(struct child_link *child,
                                const struct hello *hello)
{
    struct admission admission;

    child_link_set_temporary(child, true);
    if (child->mesh->slot != 0) {
        child_link_pass_hello_on(child, hello);
        return;
    }
    mesh_judge_hello(child->mesh, hello, 0, &admission);
    child_link_answer(child, admission.slot, admission.parent, admission.text);
    free(admission.text);
}

static struct message *introduction_unpack(struct reader *reader)
{
    int channel = reader_int(reader, CHANNEL_MESH + 1, CHANNEL_COUNT - 1);
    struct message *message = message_create(
        (enum channel)channel, reader_int(reader, 0, UCHAR_MAX), LANE_URGENT);
    size_t length = 0;
    const char *body = reader_rest(reader, &length);

    buf_append(&message->body, body, length);
    return message;
}

/* The first message on a link identifies the slot that connected. */
static int child_link_on_first_message(struct child_link *child,
                                       const struct message *message)
{
    struct mesh *mesh = child->mesh;
    struct reader reader = message_reader(message);
    struct hello hello = {.slot = message->from};
    bool is_attach = message->kind == MESH_ATTACH && message->from != 0 &&
                     message->from < mesh->slot_count &&
                     (mesh->slot != 0 || mesh->expected_attach_count > 0);

    if (message->channel != CHANNEL_MESH || message->lane != LANE_URGENT ||
        mesh->is_closing || child->introduction ||
        !(is_attach || message->kind == MESH_HELLO))
        return -1;
    if (!is_attach)
        hello_unpack(&hello, &reader);
    child->introduction = introduction_unpack(&reader);
    if (reader.failed)
        return -1;
    if (is_attach && mesh->slot == 0)
        mesh_expect_attach(mesh, -1);
    if (is_attach) {
        child_link_identify(child, message->from);
        child_link_adopt(child);
    } else {
        child_link_on_hello(child, &hello);
    }
    return 0;
}

static void received_cb(struct link *link, struct message *message, void *arg)
{
    struct child_link *child = arg;

    if (child->is_temporary && message->channel == CHANNEL_MESH &&
        message->kind == MESH_GOODBYE)
        child_link_drop(child, NULL);
    else if ((child->slot < 0 ? child_link_on_first_message(child, message)
                              : mesh_dispatch(child->mesh, message, false)) < 0)
        child_link_drop(child, "it sent a malformed message");
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    child_link_drop(arg, reason);
}

static void accepted_cb(struct link *link, void *arg)
{
    static const struct link_ops ops = {.received = received_cb,
                                        .ended = ended_cb};
    struct mesh *mesh = arg;
    struct child_link *child = xcalloc(1, sizeof(*child));

    child->mesh = mesh;
    child->link = link;
    child->slot = -1;
    LIST_INSERT_HEAD(&mesh->child_links, child, entry);
    link_set_owner(link, &ops, child);
    link_count_traffic(link, &mesh->traffic);
    mesh->traffic.links++;
}

static void failed_cb(const struct error *error, void *arg)
{
    const struct mesh *mesh = arg;

    mesh->ops->failed(error, mesh->arg);
}

/* A slot that a proxy turns away goes to slot 0, which can tell the user. */
static void mismatched_cb(const struct error *error, void *arg)
{
    const struct mesh *mesh = arg;

    if (mesh->slot == 0)
        failed_cb(error, arg);
}

int mesh_accept_open(struct mesh *mesh, struct successor *entry,
                     struct error *error)
{
    static const struct listener_ops ops = {accepted_cb, mismatched_cb,
                                            failed_cb};
    const struct listener_config *config = &mesh->listener_config;
    bool is_inherited = entry && entry->socket >= 0;

    if (mesh->slot != 0 && tree_is_flat(mesh->tree))
        return 0;
    int fd = is_inherited ? entry->socket : listener_open_socket(config, error);
    if (fd < 0)
        return mesh->slot == 0 ? -1 : 0;
    if (is_inherited)
        entry->socket = -1;
    mesh->is_inherited_proxy = is_inherited && mesh->slot != 0;
    mesh->port = listener_port_of(fd);
    mesh->listener =
        listener_create(mesh->loop, mesh->tls, fd, config, &ops, mesh);
    mesh_admit(mesh, false);
    if (mesh->slot == 0)
        mesh_admit_open(mesh, is_inherited ? &entry->record : NULL);
    return 0;
}

void mesh_admit(struct mesh *mesh, bool admits)
{
    mesh->admits = admits;
    mesh_count_temporary_links(mesh, 0);
}

void mesh_accept_stop(struct mesh *mesh)
{
    listener_destroy(mesh->listener);
    mesh->listener = NULL;
    mesh_admit_close(mesh);
}

void mesh_drop_child_links(struct mesh *mesh, bool only_unanswered)
{
    for (struct child_link *next = LIST_FIRST(&mesh->child_links); next;) {
        struct child_link *child = next;

        next = LIST_NEXT(child, entry);
        if (child->ticket || !only_unanswered)
            child_link_destroy(child);
    }
}
