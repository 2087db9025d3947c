#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "mesh/mesh_private.h"

/* Bounds slot 0's descriptors and memory when many slots arrive at once. */
enum { GUESTS_MAX = 64 };

static void admit_count_guests(struct mesh *mesh, int change)
{
    mesh->guest_count += change;
    if (mesh->listener)
        listener_pause(mesh->listener, mesh->guest_count >= GUESTS_MAX);
}

static void branch_destroy(struct branch *branch)
{
    if (branch->is_guest)
        admit_count_guests(branch->mesh, -1);
    LIST_REMOVE(branch, entry);
    link_destroy(branch->link);
    free(branch);
}

static void branch_drop(struct branch *branch, const char *loss)
{
    struct mesh *mesh = branch->mesh;
    int slot = branch->slot;

    branch_destroy(branch);
    if (slot >= 0 && loss)
        mesh_report_lost(mesh, slot, loss);
    mesh_check_closed(mesh);
}

static void branch_refuse(const struct branch *branch, const struct error *why)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_REFUSE, LANE_URGENT);

    buf_pack_string(&message->body, why->text);
    mesh_tell(branch->mesh, branch->link, message);
}

static void branch_identify(struct branch *branch, int slot)
{
    branch->slot = slot;
    link_set_timeout(branch->link, branch->mesh->peer_timeout);
}

static void branch_welcome(struct branch *branch, int slot, const char *contact)
{
    struct mesh *mesh = branch->mesh;
    struct message *message =
        message_create(CHANNEL_MESH, MESH_WELCOME, LANE_URGENT);
    int parent = tree_seat(mesh->tree, slot);

    /* A parent that cannot listen is about to stop the job. */
    if (parent != 0 && !mesh->contacts[parent][0])
        parent = 0;
    mesh->contacts[slot] = xstrdup(contact);
    branch_identify(branch, slot);
    branch->is_guest = parent != 0;
    admit_count_guests(mesh, branch->is_guest);
    buf_pack_int(&message->body, (int)(mesh->peer_timeout * 1000));
    buf_pack_int(&message->body, parent);
    buf_pack_string(&message->body, parent ? mesh->contacts[parent] : "");
    mesh_tell(mesh, branch->link, message);
}

static int branch_on_hello(struct branch *branch, const struct message *message)
{
    const struct mesh *mesh = branch->mesh;
    struct reader reader = message_reader(message);
    int count = reader_int(&reader, message->from + 1, SLOTS_MAX);
    const char *contact = reader_string(&reader, CONTACT_SIZE_MAX);
    struct error why = {0};

    if (!reader_finished(&reader))
        return -1;
    if (count != mesh->slot_count)
        error_set(&why,
                  "slot 0 is one of %d slots, not %d; give every launcher the "
                  "same N in --slot I/N",
                  mesh->slot_count, count);
    else if (tree_is_seated(mesh->tree, message->from))
        error_set(
            &why,
            "the job already has a slot %d; start one launcher for each slot",
            message->from);
    if (why.status)
        branch_refuse(branch, &why);
    else
        branch_welcome(branch, message->from, contact);
    return 0;
}

/* The first message says who is calling. */
static int branch_on_first(struct branch *branch, const struct message *message)
{
    const struct mesh *mesh = branch->mesh;

    if (message->channel != CHANNEL_MESH || mesh->is_closing)
        return -1;
    if (mesh->slot == 0)
        return message->kind == MESH_HELLO ? branch_on_hello(branch, message)
                                           : -1;
    if (message->kind != MESH_ATTACH || message->from >= mesh->slot_count)
        return -1;
    branch_identify(branch, message->from);
    return 0;
}

static void received_cb(struct link *link, struct message *message, void *arg)
{
    struct branch *branch = arg;

    if (branch->is_guest && message->channel == CHANNEL_MESH &&
        message->kind == MESH_GOODBYE)
        branch_drop(branch, NULL);
    else if ((branch->slot < 0
                  ? branch_on_first(branch, message)
                  : mesh_dispatch(branch->mesh, message, false)) < 0)
        branch_drop(branch, "it sent a malformed message");
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    branch_drop(arg, reason);
}

static void admitted_cb(struct link *link, void *arg)
{
    static const struct link_ops ops = {NULL, received_cb, ended_cb};
    struct mesh *mesh = arg;
    struct branch *branch = xcalloc(1, sizeof(*branch));

    branch->mesh = mesh;
    branch->link = link;
    branch->slot = -1;
    LIST_INSERT_HEAD(&mesh->branches, branch, entry);
    link_set_owner(link, &ops, branch);
    link_count_in(link, &mesh->traffic);
}

static void failed_cb(const struct error *error, void *arg)
{
    const struct mesh *mesh = arg;

    mesh->ops->failed(error, mesh->arg);
}

int admit_open(struct mesh *mesh, const struct listener_config *config,
               struct error *error)
{
    static const struct listener_ops ops = {admitted_cb, failed_cb};

    if (mesh->slot == 0) {
        text_randomize(mesh->secret, sizeof(mesh->secret));
        tls_set_secret(mesh->tls, mesh->secret);
        mesh->contacts = xcalloc((size_t)mesh->slot_count, sizeof(char *));
    } else if (mesh->slot_count <= TREE_FANOUT + 1) {
        return 0; /* everyone sits right under slot 0 */
    }
    mesh->listener =
        listener_create(mesh->loop, mesh->tls, config, &ops, mesh, error);
    return mesh->listener || mesh->slot != 0 ? 0 : -1;
}

void admit_stop(struct mesh *mesh)
{
    listener_destroy(mesh->listener);
    mesh->listener = NULL;
    for (int i = 0; mesh->contacts && i < mesh->slot_count; i++)
        free(mesh->contacts[i]);
    free(mesh->contacts);
    mesh->contacts = NULL;
    explicit_bzero(mesh->secret, sizeof(mesh->secret));
}

void admit_drop_branches(struct mesh *mesh, bool only_guests)
{
    for (struct branch *next = LIST_FIRST(&mesh->branches); next;) {
        struct branch *branch = next;

        next = LIST_NEXT(branch, entry);
        if (branch->is_guest || !only_guests)
            branch_destroy(branch);
    }
}
