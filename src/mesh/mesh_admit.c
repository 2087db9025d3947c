/* Slot 0's side of joining the mesh, the tree of links between a job's
 * launchers: decides whether a slot may join, and assigns it a parent.
 * mesh_private.h describes the handshake. */
#include <limits.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "mesh/mesh_private.h"

/* A CONTACT begins with the name of its network namespace, which stands for the
 * host.  The caller frees the result. */
static char *contact_host(const char *contact)
{
    return xstrndup(contact, strcspn(contact, " "));
}

static void mesh_note_host(struct mesh *mesh, int slot, const char *contact)
{
    char *host = contact_host(contact);

    strv_setenv_int(&mesh->first_slots, host, slot);
    free(host);
}

/* Return the FIRST that tree_add() takes for the slot of HELLO.  The contact is
 * empty if the slot does not listen, because its own options make a flat tree.
 */
static int mesh_find_first(const struct mesh *mesh, const struct hello *hello)
{
    int first = hello->slot;

    if (!mesh->follows_hosts)
        return 0;
    if (!hello->contact[0])
        return TREE_NO_HOST;
    char *host = contact_host(hello->contact);
    text_to_int(strv_getenv(&mesh->first_slots, host), 0, SLOTS_MAX, &first);
    free(host);
    return first;
}

/* The list must leave room for the record in a MESH_SUCCESSOR. */
void mesh_list_proxies(const struct mesh *mesh, const char *secret,
                       struct buf *text)
{
    char tag[MESH_TAG_SIZE];

    tls_fingerprint(secret, tag, sizeof(tag));
    for (int i = 0; i < mesh->proxy_count && text->length < FRAME_BODY_MAX / 2;
         i++) {
        if (mesh->proxies[i].contact)
            contact_proxy_format(tag, mesh->proxies[i].slot,
                                 mesh->proxies[i].contact, text);
    }
}

/* A list without proxies is a line with only the tag. */
void mesh_announce_proxies(struct mesh *mesh)
{
    struct buf text = {0};

    if (tree_proxy_count(mesh->tree) == 0 || mesh->inherits_proxies ||
        mesh->has_announced_proxies)
        return;
    mesh->has_announced_proxies = true;
    mesh_list_proxies(mesh, mesh->secret, &text);
    if (text.length == 0)
        buf_printf(&text, "%s\n", mesh->tag);
    mesh->ops->proxies_chosen(&text, mesh->arg);
    buf_release(&text);
}

/* Slot 0's answers could not reach a proxy whose parent does not listen. */
static int mesh_place_proxy(struct mesh *mesh, const struct hello *hello,
                            int first)
{
    int parent = tree_add_proxy(mesh->tree, hello->slot, first);

    if (parent < 0)
        return -1;
    mesh->proxies[mesh->proxy_count++] = (struct proxy){
        hello->slot,
        mesh->contacts[parent][0] ? xstrdup(hello->contact) : NULL};
    if (mesh->proxy_count == tree_proxy_count(mesh->tree))
        mesh_announce_proxies(mesh);
    return parent;
}

static bool mesh_wants_as_proxy(const struct mesh *mesh,
                                const struct hello *hello, int first)
{
    if (mesh->proxy_count == tree_proxy_count(mesh->tree) || !hello->contact[0])
        return false;
    return mesh->inherits_proxies
               ? hello->is_proxy
               : !tree_has_room_at_root(mesh->tree, hello->slot, first);
}

/* Add the slot of HELLO to the tree, and return its parent.  Return -1 if it is
 * a proxy that has come before any slot that could be its parent. */
static int mesh_place(struct mesh *mesh, const struct hello *hello)
{
    int first = mesh_find_first(mesh, hello);
    bool is_proxy = mesh_wants_as_proxy(mesh, hello, first);
    int parent = is_proxy ? mesh_place_proxy(mesh, hello, first)
                          : tree_add(mesh->tree, hello->slot, first);

    if (!is_proxy && first == hello->slot)
        mesh_note_host(mesh, hello->slot, hello->contact);
    if (parent >= 0)
        mesh->contacts[hello->slot] = xstrdup(hello->contact);
    return parent;
}

static int mesh_check_hello(const struct mesh *mesh, const struct hello *hello,
                            struct error *error)
{
    if (hello->slot_count != mesh->slot_count)
        return error_set(error,
                         "slot 0 expects %d slots, not %d; give every launcher "
                         "the same N in --slot I/N",
                         mesh->slot_count, hello->slot_count);
    if (tree_contains(mesh->tree, hello->slot))
        return error_set(
            error,
            "the job already has a slot %d; start one launcher for each slot",
            hello->slot);
    return 0;
}

void mesh_judge_hello(struct mesh *mesh, const struct hello *hello,
                      int acceptor, struct admission *admission)
{
    struct error why;

    *admission = (struct admission){.slot = hello->slot, .parent = -1};
    if (!mesh->admits || !mesh->contacts)
        return;
    if (mesh_check_hello(mesh, hello, &why) < 0) {
        admission->text = xstrdup(why.text);
        return;
    }
    int parent = mesh_place(mesh, hello);
    if (parent < 0)
        return;
    /* A parent that cannot listen is about to fail the job, so bypass it. */
    admission->parent = mesh->contacts[parent][0] ? parent : acceptor;
    if (parent == 0 && acceptor != 0)
        mesh_expect_attach(mesh, 1);
    admission->text =
        xstrdup(admission->parent == acceptor ? "" : mesh->contacts[parent]);
}

int mesh_on_proxy_hello(struct mesh *mesh, int proxy, struct reader *reader)
{
    int ticket = reader_int(reader, 0, INT_MAX);
    struct hello hello = {.slot = reader_int(reader, 0, SLOTS_MAX - 1)};
    struct admission admission;

    hello_unpack(&hello, reader);
    if (!reader_finished(reader) || mesh->slot != 0)
        return -1;
    mesh_judge_hello(mesh, &hello, proxy, &admission);
    struct message *answer =
        message_create(CHANNEL_MESH, MESH_PROXY_ANSWER, LANE_URGENT);
    buf_pack_int(&answer->body, ticket);
    buf_pack_int(&answer->body, admission.slot);
    buf_pack_int(&answer->body, admission.parent);
    buf_pack_string(&answer->body, admission.text ? admission.text : "");
    mesh_scatter(mesh, proxy, answer);
    free(admission.text);
    return 0;
}

void hello_pack(const struct hello *hello, struct buf *out)
{
    buf_pack_int(out, hello->slot_count);
    buf_pack_string(out, hello->contact);
    buf_pack_int(out, hello->is_proxy);
}

void hello_unpack(struct hello *hello, struct reader *reader)
{
    hello->slot_count = reader_int(reader, hello->slot + 1, SLOTS_MAX);
    hello->contact = reader_string(reader, CONTACT_SIZE_MAX);
    hello->is_proxy = reader_bool(reader);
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
    tls_fingerprint(mesh->secret, mesh->tag, sizeof(mesh->tag));
}

void mesh_admit_open(struct mesh *mesh, const struct buf *record)
{
    mesh_choose_secret(mesh, record);
    mesh->contacts = xcalloc((size_t)mesh->slot_count, sizeof(char *));
    mesh->contacts[0] = xstrdup(listener_contact(mesh->listener));
    mesh_note_host(mesh, 0, mesh->contacts[0]);
}

void mesh_admit_close(struct mesh *mesh)
{
    for (int i = 0; mesh->contacts && i < mesh->slot_count; i++)
        free(mesh->contacts[i]);
    free(mesh->contacts);
    mesh->contacts = NULL;
    strv_release(&mesh->first_slots);
    explicit_bzero(mesh->secret, sizeof(mesh->secret));
}

bool mesh_has_admitted(const struct mesh *mesh, int slot)
{
    return tree_contains(mesh->tree, slot);
}
