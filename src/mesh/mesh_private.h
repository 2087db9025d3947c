/* State shared by the files that implement mesh.h, the tree of links between a
 * job's launchers:
 *
 *     mesh.c         routes messages over the existing links
 *     mesh_join.c    connects this slot to its parent
 *     mesh_accept.c  accepts child slots
 *
 * A new slot connects to slot 0 and sends HELLO.  Slot 0 replies with a WELCOME
 * that names the slot's parent.  If that is another slot, the new slot connects
 * to it, sends it ATTACH, and sends slot 0 GOODBYE.  Slot 0 thus keeps only
 * the links to its children. */
#ifndef PCL_MESH_MESH_PRIVATE_H
#define PCL_MESH_MESH_PRIVATE_H

#include <sys/queue.h>

#include "mesh/contact.h"
#include "mesh/mesh.h"
#include "mesh/tree.h"

enum mesh_kind {
    MESH_HELLO,   /* slot count, contact */
    MESH_WELCOME, /* timeout in ms, parent, parent's contact */
    MESH_REFUSE,  /* reason */
    MESH_ATTACH,
    MESH_GOODBYE,
    MESH_TOPOLOGY,  /* the tree */
    MESH_LOST,      /* slot, reason */
    MESH_SUCCESSOR, /* the next mesh's record */
};

/* A link to a child slot. */
struct child_link {
    struct mesh *mesh;
    struct link *link;
    int slot; /* -1 until its HELLO or ATTACH arrives */
    /* The link is to slot 0, and lasts until the slot reaches its real
     * parent. */
    bool is_temporary;
    LIST_ENTRY(child_link) entry;
};

struct local_message {
    struct message *message;
    STAILQ_ENTRY(local_message) entry;
};

struct mesh {
    struct event_base *loop;
    int slot;
    int slot_count;
    double peer_timeout;
    const struct mesh_ops *ops;
    void *arg;
    struct {
        mesh_receive_f callback;
        void *arg;
    } subscribers[CHANNEL_COUNT];

    struct tls *tls;
    struct listener *listener;
    struct listener_config listener_config;
    struct successor successor;
    struct join *join;
    struct tree *tree;
    bool follows_hosts;
    bool is_sealed;
    bool is_closing;
    bool is_blocked;

    struct link *uplink;
    int parent;
    LIST_HEAD(, child_link) child_links;
    STAILQ_HEAD(, local_message) local_messages;
    struct timer *local_delivery;
    struct timer *close_deadline;
    struct traffic traffic;

    /* Used only at slot 0, while the other slots join. */
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1];
    struct strv first_slots; /* NETWORK=SLOT, for each host */
    char tag[MESH_TAG_SIZE];
    char **contacts; /* by slot */
    int temporary_link_count;
    bool admits;
};

/* mesh.c */

/* Send a CHANNEL_MESH message over LINK, and consume the caller's reference. */
void mesh_send_on_link(const struct mesh *mesh, struct link *link,
                       struct message *message);

/* Forward or deliver a MESSAGE that arrived on a link.  Return -1 if it is
 * malformed. */
int mesh_dispatch(struct mesh *mesh, struct message *message, bool from_parent);

/* Take ownership of LINK, which leads to slot PARENT, as the path to slot 0. */
void mesh_set_uplink(struct mesh *mesh, struct link *link, int parent);

/* Close the uplink, and report the loss of SLOT here and in our subtree. */
void mesh_cut_off(struct mesh *mesh, int slot, const char *reason);

/* Return a MESH_LOST message.  The caller holds the reference. */
struct message *mesh_loss_message(int slot, const char *reason);

/* Notify slot 0 that the child SLOT is lost, unless the mesh is closing. */
void mesh_report_lost(struct mesh *mesh, int slot, const char *reason);

/* Finish a pending mesh_close() if no child link remains. */
void mesh_check_closed(struct mesh *mesh);

/* successor.c */

/* Keep the record of a MESH_SUCCESSOR.  Return -1 if it is malformed. */
int mesh_on_successor(struct mesh *mesh, struct reader *reader);

/* mesh_join.c */

struct join *join_create(struct mesh *mesh);
void join_destroy(struct join *join);

/* mesh_accept.c */

/* Listen, if this slot can have children.  A failure sets ERROR, but returns -1
 * only at slot 0.  ENTRY is that of struct mesh_config. */
int mesh_accept_open(struct mesh *mesh, struct successor *entry,
                     struct error *error);

/* Close the listener, and wipe the record's copy of the secret. */
void mesh_accept_stop(struct mesh *mesh);

/* Close all child links, or only the temporary ones, without reporting a
 * loss. */
void mesh_drop_child_links(struct mesh *mesh, bool only_temporary);

#endif
