/* State shared by the files that implement mesh.h, the tree of links between a
 * job's launchers:
 *
 *     mesh.c          routes messages over the existing links
 *     mesh_combine.c  bundles the messages between slot 0 and many slots
 *     mesh_join.c     connects this slot to its parent
 *     mesh_accept.c   accepts other slots' links
 *     mesh_admit.c    at slot 0, gives each slot its place in the tree
 *
 * A new slot connects to slot 0 and sends HELLO.  Slot 0 replies with a WELCOME
 * that names the slot's parent.  If that is another slot, the new slot connects
 * to it, sends it ATTACH, and sends slot 0 GOODBYE.  Slot 0 thus keeps only
 * the links to its children.  HELLO and ATTACH both carry the slot's
 * introduction, which the parent passes on to slot 0.
 *
 * In a large job, only the first few slots connect to slot 0.  The others wait
 * for its list of proxies, and connect to one of those.  The proxy does the TLS
 * handshake, and asks slot 0 for the answer through the tree. */
#ifndef PCL_MESH_MESH_PRIVATE_H
#define PCL_MESH_MESH_PRIVATE_H

#include <sys/queue.h>

#include "mesh/bundle.h"
#include "mesh/contact.h"
#include "mesh/frame.h"
#include "mesh/mesh.h"
#include "mesh/tree.h"

enum mesh_kind {
    MESH_HELLO,   /* struct hello, introduction */
    MESH_WELCOME, /* timeout in ms, parent, parent's contact */
    MESH_REFUSE,  /* reason */
    MESH_ATTACH,  /* introduction: channel, kind, body */
    MESH_GOODBYE,
    MESH_TOPOLOGY,  /* the tree */
    MESH_LOST,      /* slot, reason */
    MESH_SUCCESSOR, /* the next mesh's record and list of proxies */
    MESH_BUNDLE,
    MESH_PROXY_HELLO,  /* ticket, slot, struct hello */
    MESH_PROXY_ANSWER, /* ticket, struct admission */
};

/* The chunks of files are never bundled. */
enum { BUNDLE_LANES = LANE_FILES };

struct hello {
    int slot; /* not packed, since the frame has it */
    int slot_count;
    const char *contact; /* empty if the slot does not listen */
    bool is_proxy;       /* the successor has listed the slot as one */
};

/* Slot 0's answer to a HELLO. */
struct admission {
    int slot;
    int parent; /* -1 if the slot is not admitted */
    /* The parent's contact, or why the slot is refused, or NULL if the slot
     * is to try again. */
    char *text;
};

/* A link to a child slot. */
struct child_link {
    struct mesh *mesh;
    struct link *link;
    int slot; /* -1 until it is welcomed, or its ATTACH arrives */
    /* The link lasts only until the slot reaches its real parent. */
    bool is_temporary;
    int ticket; /* at a proxy, nonzero while the HELLO awaits its answer */
    struct message *introduction; /* until it is passed on */
    struct bundle bundles[BUNDLE_LANES];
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
    double proxy_timeout;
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

    struct bundle bundles[BUNDLE_LANES]; /* for the uplink */
    struct timer *flush_up;
    struct timer *flush_down;
    TAILQ_HEAD(, round) rounds; /* incomplete, and oldest first */
    int round_count;
    int subtree_size; /* known once the mesh is sealed */
    bool has_lost_descendant;

    int temporary_link_count;
    int expected_attach_count;
    int last_ticket;
    int port; /* of the listener, even once it has closed */
    bool admits;

    bool inherits_proxies; /* the last mesh has chosen them; see successor.h */
    bool is_inherited_proxy;
    struct buf inherited_proxies; /* empty if this slot is to join at slot 0 */

    /* Used only at slot 0. */
    struct proxy {
        int slot;
        char *contact; /* NULL if the proxy cannot be reached */
    } proxies[TREE_RADIX_MAX];
    int proxy_count;
    bool has_announced_proxies;

    /* Used only at slot 0, while the other slots join. */
    char secret[CONTACT_RECORD_SECRET_DIGITS + 1];
    struct strv first_slots; /* NETWORK=SLOT, for each host */
    char tag[MESH_TAG_SIZE];
    char **contacts; /* by slot */
};

/* mesh.c */

/* Send a CHANNEL_MESH message over LINK, and consume the caller's reference. */
void mesh_send_on_link(const struct mesh *mesh, struct link *link,
                       struct message *message);

/* Send MESSAGE, whose sender is set, on its way to slot TO, which may be our
 * own.  The caller keeps its reference. */
void mesh_route(struct mesh *mesh, struct message *message, int to);

/* Pass MESSAGE to its subscriber.  Return -1 if it is malformed. */
int mesh_deliver(const struct mesh *mesh, struct message *message);

/* Return the child on the path to slot TO, or NULL if there is none. */
struct child_link *mesh_child_toward(const struct mesh *mesh, int to);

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

/* mesh_combine.c */

void mesh_combine_open(struct mesh *mesh);
void mesh_combine_close(struct mesh *mesh);

/* Send REPLY, which is borrowed, on toward slot 0 as mesh_reply() does. */
void mesh_combine_up(struct mesh *mesh, const struct bundle_entry *reply);

/* Send BUNDLES over LINK to the neighbour TO, or drop them if LINK is NULL. */
void mesh_flush_link(const struct mesh *mesh, struct link *link,
                     struct bundle bundles[BUNDLE_LANES], int to);

/* Forward or deliver the entries of BUNDLE.  Return -1 if it is malformed. */
int mesh_on_bundle(struct mesh *mesh, const struct message *bundle,
                   bool from_parent);

/* successor.c */

/* Keep what this slot needs of a MESH_SUCCESSOR.  Return -1 if it is
 * malformed. */
int mesh_on_successor(struct mesh *mesh, struct reader *reader);

/* mesh_join.c */

struct join *join_create(struct mesh *mesh);
void join_destroy(struct join *join);

/* mesh_accept.c */

/* Listen, if this slot can have children.  A failure sets ERROR, but returns -1
 * only at slot 0.  ENTRY is that of struct mesh_config. */
int mesh_accept_open(struct mesh *mesh, struct successor *entry,
                     struct error *error);

/* At slot 0: add CHANGE to the number of children that a proxy has admitted,
 * and that are yet to attach. */
void mesh_expect_attach(struct mesh *mesh, int change);

/* Close the listener, and wipe the record's copy of the secret. */
void mesh_accept_stop(struct mesh *mesh);

/* Close all child links, or only those whose HELLO has no answer yet, without
 * reporting a loss. */
void mesh_drop_child_links(struct mesh *mesh, bool only_unanswered);

/* Return -1 if the MESH_PROXY_ANSWER in READER is malformed. */
int mesh_on_proxy_answer(struct mesh *mesh, struct reader *reader);

/* mesh_admit.c */

/* Choose the secret, or take that of RECORD if it is not NULL.  Only for slot
 * 0, once it listens. */
void mesh_admit_open(struct mesh *mesh, const struct buf *record);
void mesh_admit_close(struct mesh *mesh);

/* Append the list of proxies, for the record that has SECRET, to TEXT. */
void mesh_list_proxies(const struct mesh *mesh, const char *secret,
                       struct buf *text);

/* Decide on HELLO, which slot ACCEPTOR has received.  The caller frees
 * ADMISSION's text. */
void mesh_judge_hello(struct mesh *mesh, const struct hello *hello,
                      int acceptor, struct admission *admission);

/* Return -1 if the MESH_PROXY_HELLO in READER is malformed. */
int mesh_on_proxy_hello(struct mesh *mesh, int proxy, struct reader *reader);

void hello_pack(const struct hello *hello, struct buf *out);

/* HELLO's slot must be set.  Its contact points into READER's data. */
void hello_unpack(struct hello *hello, struct reader *reader);

#endif
