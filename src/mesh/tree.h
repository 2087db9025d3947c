/* The shape of the tree that links a job's launchers, without any I/O.  Slots
 * fill a complete tree in the order in which they join, so a slot never waits
 * for its parent.  Slot 0 is the root.
 *
 * In a large job, slot 0's children have a few more children, the proxies,
 * which stay leaves.  The proxies admit later slots on behalf of slot 0.
 *
 * In a tree of hosts, the first slot of each host joins a complete tree of the
 * hosts, and is the root of a complete tree of its host's slots.  A broadcast
 * then enters each host once, and again for each proxy that came before its
 * host had a first slot. */
#ifndef PCL_MESH_TREE_H
#define PCL_MESH_TREE_H

#include <stdbool.h>

#include "base/buf.h"

enum {
    TREE_RADIX_MIN = 8,
    TREE_RADIX_MAX = 16,
    TREE_CHILDREN_MAX = 2 * TREE_RADIX_MAX,
    TREE_NO_HOST = -1,
};

struct tree;

/* Return a tree with room for COUNT slots that contains only slot 0. */
struct tree *tree_create(int count, bool follows_hosts);
void tree_destroy(struct tree *tree);

/* Return whether every other slot is to be a child of slot 0. */
bool tree_is_flat(const struct tree *tree);

/* Return how many proxies the tree is to have. */
int tree_proxy_count(const struct tree *tree);

/* Return how many slots suffice to give slot 0 its children and its proxies,
 * whether or not the tree follows the hosts. */
int tree_early_count(const struct tree *tree);

/* Return whether tree_add() would make SLOT a child of slot 0. */
bool tree_has_room_at_root(const struct tree *tree, int slot, int first);

/* Add SLOT, which is on the same host as the earlier slot FIRST, or else is
 * FIRST.  With TREE_NO_HOST, SLOT becomes a childless child of slot 0, and
 * counts to its host.  FIRST must be 0 unless the tree follows the hosts.
 * Return SLOT's parent, or -1 if SLOT is already in the tree. */
int tree_add(struct tree *tree, int slot, int first);

/* Add SLOT as one of at most tree_proxy_count() proxies.  FIRST is as for
 * tree_add(), but a proxy is never the FIRST of a later slot.  Return SLOT's
 * parent, or -1 if no child of slot 0 can take it yet. */
int tree_add_proxy(struct tree *tree, int slot, int first);

bool tree_contains(const struct tree *tree, int slot);
int tree_first_on_host(const struct tree *tree, int slot);

/* Return whether SLOT is TOP or a descendant of TOP. */
bool tree_is_under(const struct tree *tree, int slot, int top);

/* Return the number of slots that are TOP or its descendants. */
int tree_count_under(const struct tree *tree, int top);

/* Return the neighbour of FROM on the path to TO, or FROM if they are the same.
 * Both must be in the tree. */
int tree_next_hop(const struct tree *tree, int from, int to);

/* Pack TREE, which tree_add() must have filled. */
void tree_pack(const struct tree *tree, struct buf *out);

/* Fill TREE, fresh from tree_create().  Return -1 if the data is malformed. */
int tree_unpack(struct tree *tree, struct reader *reader);

#endif
