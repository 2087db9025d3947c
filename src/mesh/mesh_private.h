/* What the files of the mesh proper share.
 *
 *     mesh.c   carries messages along the links that exist
 *     join.c   finds this slot's way in, from below
 *     admit.c  lets other slots in, from above
 *
 * A new slot calls slot 0, says HELLO, and is told its parent in a WELCOME.
 * If that is another slot it calls there, says ATTACH, and leaves slot 0 with
 * a GOODBYE.  So slot 0 keeps only TREE_FANOUT links. */
#ifndef PCL_MESH_MESH_PRIVATE_H
#define PCL_MESH_MESH_PRIVATE_H

#include <sys/queue.h>

#include "mesh/contact.h"
#include "mesh/mesh.h"
#include "mesh/tree.h"

enum mesh_kind {
    MESH_HELLO,   /* slot count, contact */
    MESH_WELCOME, /* timeout in ms, parent, parent's contact */
    MESH_REFUSE,  /* why */
    MESH_ATTACH,
    MESH_GOODBYE,
    MESH_TOPOLOGY, /* the tree */
    MESH_LOST,     /* slot, why */
};

/* A link to a slot below ours. */
struct child_link {
    struct mesh *mesh;
    struct link *link;
    int slot;          /* -1 until it has said */
    bool is_temporary; /* of slot 0, while it calls its real parent */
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
    struct join *join;
    struct tree *tree;
    bool is_sealed;
    bool is_closing;

    struct link *uplink;
    int parent;
    LIST_HEAD(, child_link) child_links;
    STAILQ_HEAD(, local_message) local_messages;
    struct timer *local_delivery;
    struct timer *close_deadline;
    struct traffic traffic;

    /* At slot 0, until sealed. */
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1];
    char tag[MESH_TAG_SIZE];
    char **contacts; /* by slot */
    int temporary_link_count;
};

/* mesh.c */

/* Send one of the mesh's own messages over LINK, and drop the reference. */
void mesh_send_on_link(const struct mesh *mesh, struct link *link,
                       struct message *message);

/* Deal with a message that came from above or below.  -1 if malformed. */
int mesh_dispatch(struct mesh *mesh, struct message *message, bool from_above);

/* Make LINK, to the slot PARENT, the way to slot 0. */
void mesh_set_uplink(struct mesh *mesh, struct link *link, int parent);
void mesh_cut_off(struct mesh *mesh, int slot, const char *reason);
struct message *mesh_loss_message(int slot, const char *reason);
void mesh_report_lost(struct mesh *mesh, int slot, const char *reason);
void mesh_check_closed(struct mesh *mesh);

/* join.c */

struct join *join_create(struct mesh *mesh);
void join_destroy(struct join *join);

/* admit.c */

int mesh_accept_open(struct mesh *mesh, const struct listener_config *config,
                     struct error *error);
void mesh_accept_stop(struct mesh *mesh);
void mesh_accept_drop_child_links(struct mesh *mesh, bool only_temporary_links);

#endif
