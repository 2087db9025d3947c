/* The shape of the mesh.  Slots take the seats of a complete tree in the
 * order in which they arrive, so none ever waits for its parent.  Slot 0 has
 * seat 0.  No I/O. */
#ifndef PCL_MESH_TREE_H
#define PCL_MESH_TREE_H

#include <stdbool.h>

#include "base/buf.h"

enum { TREE_FANOUT = 8 };

struct tree;

/* A tree for COUNT slots, with only slot 0 seated. */
struct tree *tree_create(int count);
void tree_destroy(struct tree *tree);

/* Give SLOT the next seat.  Returns its parent, or -1 if it has a seat. */
int tree_add(struct tree *tree, int slot);

bool tree_contains(const struct tree *tree, int slot);

/* Is SLOT the slot TOP, or seated somewhere below it? */
bool tree_is_under(const struct tree *tree, int slot, int top);

/* The neighbour of FROM on the way to TO; FROM itself if they are the same.
 * Both must be seated. */
int tree_next_hop(const struct tree *tree, int from, int to);

/* Pack a full tree, and seat a new one likewise (0, or -1 if malformed). */
void tree_pack(const struct tree *tree, struct buf *out);
int tree_unpack(struct tree *tree, struct reader *reader);

#endif
