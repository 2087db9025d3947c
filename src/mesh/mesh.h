/* The mesh carries messages between the launchers of a job, one in each slot (a
 * piece of the allocation), over a tree of TLS links rooted at slot 0.
 *
 * Once every slot has joined, slot 0 "seals" the mesh, which fixes the tree.
 * Until then a slot can send only to slot 0, and slot 0 can only broadcast.
 * Callbacks run from the event loop, never from inside a function of this
 * header, and must not destroy the mesh. */
#ifndef PCL_MESH_MESH_H
#define PCL_MESH_MESH_H

#include <stdbool.h>

#include "base/error.h"
#include "mesh/listener.h"
#include "mesh/message.h"
#include "mesh/successor.h"

enum { MESH_TAG_SIZE = 17, MESH_NO_ROUND = -1 };

struct event_base;
struct mesh;

struct mesh_config {
    int slot;
    int slot_count;
    double peer_timeout; /* seconds; slot 0's value applies to all slots */
    /* Seconds to wait for the list of proxies, or to keep retrying a proxy. */
    double proxy_timeout;
    /* Shape the tree by hosts; see tree.h.  That costs a second connection for
     * most slots, and pays only if much data is broadcast. */
    bool follows_hosts;
    struct listener_config listener; /* its filter must outlive the mesh */
    /* The successor that the last mesh has opened, or NULL.  The new mesh takes
     * over its socket. */
    struct successor *entry;
};

struct mesh_ops {
    /* Look for slot 0's rendezvous record and, if WANTS_PROXIES, for the list
     * of proxies.  Pass the result to mesh_offer_record() later.  This is
     * repeated until this slot has joined or the mesh is closed. */
    void (*fetch_record)(bool wants_proxies, void *arg);
    /* At slot 0: TEXT, which is not secret, lists the slots that can admit
     * others, and is to be published beside the record. */
    void (*proxies_chosen)(const struct buf *text, void *arg);
    /* At a slot other than 0: return the message that slot 0 is to get once
     * this slot has joined.  It must be urgent, and fit in half a frame. */
    struct message *(*introduce)(void *arg);
    /* There is a record, but none of its addresses has accepted a connection
     * for a second.  TAG is the mesh_tag() of the slot 0 that wrote it. */
    void (*unreachable)(const char *tag, const char *reason, void *arg);
    /* This slot has joined the tree. */
    void (*joined)(void *arg);
    /* At slot 0: SLOT and its subtree have become unreachable.  At any other
     * slot: SLOT was on the path to slot 0, so this slot is cut off. */
    void (*lost)(int slot, const char *reason, void *arg);
    /* The mesh cannot be formed. */
    void (*failed)(const struct error *error, void *arg);
    /* mesh_close() has finished. */
    void (*closed)(void *arg);
    /* At a slot other than 0: every slot has joined. */
    void (*sealed)(void *arg);
};

/* Handle MESSAGE, which is borrowed, although its only receiver may take its
 * body.  Return -1 if it is malformed, which closes the link on which it
 * arrived. */
typedef int (*mesh_receive_f)(struct message *message, void *arg);

/* Return NULL with ERROR set on failure.  If a slot other than 0 cannot listen,
 * ERROR is set but a mesh is still returned, which is good only for joining and
 * reporting the error to slot 0. */
struct mesh *mesh_create(struct event_base *loop,
                         const struct mesh_config *config,
                         const struct mesh_ops *ops, void *arg,
                         struct error *error);

/* Destroy MESH.  The parent slot sees our link close only when this process
 * exits, which lets slot 0 exit last. */
void mesh_destroy(struct mesh *mesh);

/* Append the rendezvous record, with which the other slots join, to TEXT.  Only
 * for slot 0 of a job with several slots. */
void mesh_write_record(const struct mesh *mesh, struct buf *text);

/* Answer fetch_record().  RECORD and PROXIES are empty if they are missing. */
void mesh_offer_record(struct mesh *mesh, const struct buf *record,
                       const struct buf *proxies);

/* Begin or cease to admit slots; at first none is.  Only for slot 0. */
void mesh_admit(struct mesh *mesh, bool admits);

/* List the proxies that there are, unless that has been done, so that no slot
 * waits for more.  Only for slot 0, once the record is published. */
void mesh_announce_proxies(struct mesh *mesh);

/* Return whether slot 0 has admitted SLOT.  Only for slot 0. */
bool mesh_has_admitted(const struct mesh *mesh, int slot);

/* Return a fingerprint that identifies slot 0's record and is not secret.  Only
 * for slot 0.  The result is borrowed. */
const char *mesh_tag(const struct mesh *mesh);

/* Stop accepting connections, and broadcast the tree.  Only for slot 0, once
 * every slot has joined.  Later bulk messages arrive after the tree. */
void mesh_seal(struct mesh *mesh);

/* Stop joining and accepting, and wait a few seconds at most for the child
 * slots to exit.  No further message or loss is reported. */
void mesh_close(struct mesh *mesh);

/* Open the successor, and tell every slot.  Later urgent messages arrive after
 * that.  Only for slot 0.  Return 0, or -1 with ERROR set. */
int mesh_open_successor(struct mesh *mesh, struct error *error);

/* Return the successor, which may be empty.  The caller releases it. */
struct successor mesh_take_successor(struct mesh *mesh);

/* Return whether a slot was lost because it could not connect to its parent,
 * which another try would not change.  Only for slot 0. */
bool mesh_is_blocked(const struct mesh *mesh);

/* Set the handler of CHANNEL.  With a NULL CALLBACK, which is the initial
 * state, the channel's messages are dropped. */
void mesh_subscribe(struct mesh *mesh, enum channel channel,
                    mesh_receive_f callback, void *arg);

/* Send MESSAGE to slot TO, which may be our own; slot 0 may also send to
 * MESSAGE_TO_ALL or MESSAGE_TO_HOSTS.  This consumes the caller's reference.  A
 * message that cannot be delivered is dropped. */
void mesh_send(struct mesh *mesh, int to, struct message *message);

/* Send MESSAGE to slot 0, as mesh_send() does, where every slot sends one of
 * its kind with the same ROUND.  Each slot on the way holds such messages until
 * it has those of its whole subtree, and passes them on as one.  It holds them
 * for a quarter of a second at most, and no later message overtakes them unless
 * its lane lets it.  With MESH_NO_ROUND, MESSAGE only travels with the next. */
void mesh_reply(struct mesh *mesh, int round, struct message *message);

/* Send MESSAGE from slot 0 to slot TO, as mesh_send() does, where many slots
 * get one in this turn of the loop.  Each link carries them as one. */
void mesh_scatter(struct mesh *mesh, int to, struct message *message);

/* Return the first slot to have joined from SLOT's host, or 0 if the tree does
 * not follow the hosts.  The mesh must be sealed. */
int mesh_first_on_host(const struct mesh *mesh, int slot);

int mesh_slot(const struct mesh *mesh);
int mesh_slot_count(const struct mesh *mesh);

/* Return the traffic on the links to child slots.  The result is borrowed. */
const struct traffic *mesh_traffic(const struct mesh *mesh);

/* Return this slot's parent in the tree, or -1 if it has none. */
int mesh_parent(const struct mesh *mesh);

/* Return the neighbour on the path to slot TO, or our own slot if that is TO.
 * The mesh must be sealed. */
int mesh_next_hop(const struct mesh *mesh, int to);

/* Return whether SLOT is in the subtree rooted at slot TOP.  Only for slot
 * 0. */
bool mesh_is_under(const struct mesh *mesh, int slot, int top);

#endif
