/* The parent's side of joining the mesh, the tree of links between a job's
 * launchers: accepts child slots and, at slot 0, assigns each slot its parent.
 * mesh_private.h describes the handshake. */
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "mesh/mesh_private.h"

/* This bounds slot 0's descriptors and memory when many slots join at once. */
enum { TEMPORARY_LINKS_MAX = 64 };

static void mesh_count_temporary_links(struct mesh *mesh, int change)
{
    mesh->temporary_link_count += change;
    if (mesh->listener)
        listener_pause(mesh->listener,
                       !mesh->admits ||
                           mesh->temporary_link_count >= TEMPORARY_LINKS_MAX);
}

static void child_link_destroy(struct child_link *child)
{
    if (child->is_temporary)
        mesh_count_temporary_links(child->mesh, -1);
    LIST_REMOVE(child, entry);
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

static void child_link_refuse(const struct child_link *child,
                              const struct error *why)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_REFUSE, LANE_URGENT);

    buf_pack_string(&message->body, why->text);
    mesh_send_on_link(child->mesh, child->link, message);
}

static void child_link_identify(struct child_link *child, int slot)
{
    child->slot = slot;
    link_set_timeout(child->link, child->mesh->peer_timeout);
}

/* Return the first slot to have joined from the host of SLOT.  A CONTACT begins
 * with the name of its network namespace, which stands for the host. */
static int mesh_note_host(struct mesh *mesh, int slot, const char *contact)
{
    char *network = xstrndup(contact, strcspn(contact, " "));
    int first = slot;

    if (text_to_int(strv_getenv(&mesh->first_slots, network), 0, SLOTS_MAX,
                    &first) < 0)
        strv_setenv_int(&mesh->first_slots, network, slot);
    free(network);
    return first;
}

static void child_link_welcome(struct child_link *child, int slot,
                               const char *contact)
{
    struct mesh *mesh = child->mesh;
    struct message *message =
        message_create(CHANNEL_MESH, MESH_WELCOME, LANE_URGENT);
    int parent = tree_add(mesh->tree, slot,
                          mesh->follows_hosts && contact[0]
                              ? mesh_note_host(mesh, slot, contact)
                              : 0);

    /* A parent that cannot listen is about to fail the job, so bypass it. */
    if (parent != 0 && !mesh->contacts[parent][0])
        parent = 0;
    mesh->contacts[slot] = xstrdup(contact);
    child_link_identify(child, slot);
    child->is_temporary = parent != 0;
    mesh_count_temporary_links(mesh, child->is_temporary);
    buf_pack_int(&message->body, (int)(mesh->peer_timeout * 1000));
    buf_pack_int(&message->body, parent);
    buf_pack_string(&message->body, parent ? mesh->contacts[parent] : "");
    mesh_send_on_link(mesh, child->link, message);
}

static int child_link_on_hello(struct child_link *child,
                               const struct message *message)
{
    const struct mesh *mesh = child->mesh;
    struct reader reader = message_reader(message);
    int count = reader_int(&reader, message->from + 1, SLOTS_MAX);
    const char *contact = reader_string(&reader, CONTACT_SIZE_MAX);
    struct error why = {0};

    if (!reader_finished(&reader))
        return -1;
    if (count != mesh->slot_count)
        error_set(&why,
                  "slot 0 expects %d slots, not %d; give every launcher the "
                  "same N in --slot I/N",
                  mesh->slot_count, count);
    else if (tree_contains(mesh->tree, message->from))
        error_set(
            &why,
            "the job already has a slot %d; start one launcher for each slot",
            message->from);
    if (why.status)
        child_link_refuse(child, &why);
    else
        child_link_welcome(child, message->from, contact);
    return 0;
}

/* The first message on a link identifies the slot that connected. */
static int child_link_on_first_message(struct child_link *child,
                                       const struct message *message)
{
    const struct mesh *mesh = child->mesh;

    if (message->channel != CHANNEL_MESH || mesh->is_closing)
        return -1;
    if (mesh->slot == 0)
        return message->kind == MESH_HELLO && mesh->admits
                   ? child_link_on_hello(child, message)
                   : -1;
    if (message->kind != MESH_ATTACH || message->from >= mesh->slot_count)
        return -1;
    child_link_identify(child, message->from);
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
    static const struct link_ops ops = {NULL, received_cb, ended_cb};
    struct mesh *mesh = arg;
    struct child_link *child = xcalloc(1, sizeof(*child));

    child->mesh = mesh;
    child->link = link;
    child->slot = -1;
    LIST_INSERT_HEAD(&mesh->child_links, child, entry);
    link_set_owner(link, &ops, child);
    link_count_traffic(link, &mesh->traffic);
}

static void failed_cb(const struct error *error, void *arg)
{
    const struct mesh *mesh = arg;

    mesh->ops->failed(error, mesh->arg);
}

static void mesh_choose_secret(struct mesh *mesh, const struct buf *record)
{
    struct contact_record given = {0};

    if (record && contact_record_parse(&given, record) == 0)
        memcpy(mesh->secret, given.secret, sizeof(mesh->secret));
    else
        text_randomize(mesh->secret, sizeof(mesh->secret));
    contact_record_release(&given);
    tls_set_secret(mesh->tls, mesh->secret);
}

int mesh_accept_open(struct mesh *mesh, struct successor *entry,
                     struct error *error)
{
    static const struct listener_ops ops = {accepted_cb, failed_cb};
    const struct listener_config *config = &mesh->listener_config;
    int fd = entry ? entry->socket : -1;

    if (mesh->slot == 0) {
        mesh_choose_secret(mesh, fd >= 0 ? &entry->record : NULL);
        mesh->contacts = xcalloc((size_t)mesh->slot_count, sizeof(char *));
    } else if (mesh->slot_count <= TREE_FANOUT + 1 && !mesh->follows_hosts) {
        return 0; /* all slots are children of slot 0 */
    }
    if (fd >= 0)
        entry->socket = -1;
    else
        fd = listener_open_socket(config, error);
    if (fd >= 0)
        mesh->listener =
            listener_create(mesh->loop, mesh->tls, fd, config, &ops, mesh);
    if (mesh->listener && mesh->slot == 0)
        mesh_note_host(mesh, 0, listener_contact(mesh->listener));
    return mesh->listener || mesh->slot != 0 ? 0 : -1;
}

void mesh_admit(struct mesh *mesh, bool admits)
{
    mesh->admits = admits;
    mesh_count_temporary_links(mesh, 0);
}

bool mesh_has_admitted(const struct mesh *mesh, int slot)
{
    return tree_contains(mesh->tree, slot);
}

void mesh_accept_stop(struct mesh *mesh)
{
    listener_destroy(mesh->listener);
    mesh->listener = NULL;
    for (int i = 0; mesh->contacts && i < mesh->slot_count; i++)
        free(mesh->contacts[i]);
    free(mesh->contacts);
    mesh->contacts = NULL;
    strv_release(&mesh->first_slots);
    explicit_bzero(mesh->secret, sizeof(mesh->secret));
}

void mesh_drop_child_links(struct mesh *mesh, bool only_temporary)
{
    for (struct child_link *next = LIST_FIRST(&mesh->child_links); next;) {
        struct child_link *child = next;

        next = LIST_NEXT(child, entry);
        if (child->is_temporary || !only_temporary)
            child_link_destroy(child);
    }
}
