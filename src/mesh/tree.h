/* The shape of the tree that links a job's launchers, without any I/O.  Slots
 * fill a complete tree in the order in which they join, so a slot never waits
 * for its parent.  Slot 0 is the root.
 *
 * If slots are added with their hosts, the first slot of each host joins a
 * complete tree of the hosts, and is the root of a complete tree of its host's
 * slots.  A broadcast then enters each host once. */
#ifndef PCL_MESH_TREE_H
#define PCL_MESH_TREE_H

#include <stdbool.h>

#include "base/buf.h"

enum { TREE_FANOUT = 8, TREE_CHILDREN_MAX = 2 * TREE_FANOUT };

struct tree;

/* Return a tree with room for COUNT slots that contains only slot 0. */
struct tree *tree_create(int count);
void tree_destroy(struct tree *tree);

/* Add SLOT, which is on the same host as the earlier slot FIRST, or else is
 * FIRST. FIRST is always 0 if hosts do not matter.  Return SLOT's parent, or -1
 * if SLOT is already in the tree. */
int tree_add(struct tree *tree, int slot, int first);

bool tree_contains(const struct tree *tree, int slot);
int tree_first_on_host(const struct tree *tree, int slot);

/* Return whether SLOT is TOP or a descendant of TOP. */
bool tree_is_under(const struct tree *tree, int slot, int top);

/* Return the neighbour of FROM on the path to TO, or FROM if they are the same.
 * Both must be in the tree. */
int tree_next_hop(const struct tree *tree, int from, int to);

/* Pack TREE, which must be full. */
void tree_pack(const struct tree *tree, struct buf *out);

/* Fill TREE, fresh from tree_create().  Return -1 if the data is malformed. */
int tree_unpack(struct tree *tree, struct reader *reader);

#endif
