/* The launchers of a job, linked in a tree with slot 0 at the top.
 *
 * Until slot 0 seals the mesh, a slot can send only to slot 0, and slot 0
 * only to all.  Callbacks come from the loop, never from a call made here,
 * and must not destroy the mesh. */
#ifndef PCL_MESH_MESH_H
#define PCL_MESH_MESH_H

#include <stdbool.h>

#include "base/error.h"
#include "mesh/listener.h"
#include "mesh/message.h"

enum { MESH_TAG_SIZE = 17 };

struct event_base;
struct mesh;

struct mesh_config {
    int slot;
    int slot_count;
    double peer_timeout; /* slot 0's counts */
    struct listener_config listener;
};

struct mesh_ops {
    /* Append slot 0's record to TEXT, if it is to be had.  Asked again and
     * again until this slot has joined or the mesh is closed. */
    void (*read_record)(struct buf *text, void *arg);
    /* There is a record, but for a second no connection to its addresses.  TAG
     * is what mesh_tag() returns to the slot 0 that wrote it. */
    void (*unreachable)(const char *tag, const char *reason, void *arg);
    /* This slot is in the tree. */
    void (*joined)(void *arg);
    /* At slot 0: SLOT, and all below it, can no longer be reached.  Anywhere
     * else: SLOT was on our way to slot 0, and so we are cut off. */
    void (*lost)(int slot, const char *reason, void *arg);
    /* The mesh cannot be formed. */
    void (*failed)(const struct error *error, void *arg);
    /* mesh_close() is done. */
    void (*closed)(void *arg);
};

/* MESSAGE is borrowed.  Return -1 if it is malformed, which cuts the link
 * that it came by. */
typedef int (*mesh_receive_f)(struct message *message, void *arg);

/* NULL with ERROR set on failure.  Another slot than 0 that cannot listen gets
 * ERROR and a mesh too, which is good only for joining and telling slot 0. */
struct mesh *mesh_create(struct event_base *loop,
                         const struct mesh_config *config,
                         const struct mesh_ops *ops, void *arg,
                         struct error *error);

/* The slot above sees our link close when this process exits, not before;
 * that is how slot 0 knows that it is the last. */
void mesh_destroy(struct mesh *mesh);

/* For slot 0 of several: append the record that lets the others in. */
void mesh_write_record(const struct mesh *mesh, struct buf *text);

/* For slot 0: a word that tells its record from others, and is no secret. */
const char *mesh_tag(const struct mesh *mesh);

/* For slot 0, once it has heard from every slot: stop taking calls, and tell
 * all where each one sits.  Later bulk messages arrive after that news. */
void mesh_seal(struct mesh *mesh);

/* Stop joining and taking calls, and wait a little for the slots below to
 * exit.  No message or loss is reported from now on. */
void mesh_close(struct mesh *mesh);

/* A NULL callback drops the channel's messages, as at first. */
void mesh_subscribe(struct mesh *mesh, enum channel channel,
                    mesh_receive_f callback, void *arg);

/* Send to a slot, which may be our own, or from slot 0 to MESSAGE_TO_ALL.
 * Consumes the caller's reference.  What cannot be delivered is dropped. */
void mesh_send(struct mesh *mesh, int to, struct message *message);

int mesh_slot(const struct mesh *mesh);
int mesh_slot_count(const struct mesh *mesh);

/* What has passed between this slot and those below it.  Borrowed. */
const struct traffic *mesh_traffic(const struct mesh *mesh);

/* The slot above ours, or -1. */
int mesh_parent(const struct mesh *mesh);

/* Once sealed: the neighbour on the way to slot TO, or our own slot. */
int mesh_next_hop(const struct mesh *mesh, int to);

/* For slot 0: does every way to SLOT lead through TOP? */
bool mesh_is_under(const struct mesh *mesh, int slot, int top);

#endif
