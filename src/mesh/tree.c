#include "mesh/tree.h"

#include <stdlib.h>

struct tree {
    int count;
    int size;
    int *slot_at;     /* by position */
    int *position_of; /* by slot; 0 for slot 0 and for slots not yet added */
};

static int position_parent(int position)
{
    return (position - 1) / TREE_FANOUT;
}

struct tree *tree_create(int count)
{
    struct tree *tree = xcalloc(1, sizeof(*tree));

    tree->count = count;
    tree->size = 1;
    tree->slot_at = xcalloc((size_t)count, sizeof(int));
    tree->position_of = xcalloc((size_t)count, sizeof(int));
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (tree) {
        free(tree->slot_at);
        free(tree->position_of);
        free(tree);
    }
}

bool tree_contains(const struct tree *tree, int slot)
{
    return slot == 0 || tree->position_of[slot] != 0;
}

int tree_add(struct tree *tree, int slot)
{
    if (tree_contains(tree, slot))
        return -1;
    int position = tree->size++;
    tree->slot_at[position] = slot;
    tree->position_of[slot] = position;
    return tree->slot_at[position_parent(position)];
}

bool tree_is_under(const struct tree *tree, int slot, int top)
{
    int position = tree->position_of[slot];

    while (position > tree->position_of[top])
        position = position_parent(position);
    return tree_contains(tree, slot) && tree->slot_at[position] == top;
}

int tree_next_hop(const struct tree *tree, int from, int to)
{
    int own = tree->position_of[from];

    for (int position = tree->position_of[to]; position > own;
         position = position_parent(position)) {
        if (position_parent(position) == own)
            return tree->slot_at[position];
    }
    return from == to ? from : tree->slot_at[position_parent(own)];
}

void tree_pack(const struct tree *tree, struct buf *out)
{
    for (int position = 1; position < tree->count; position++)
        buf_pack_int(out, tree->slot_at[position]);
}

int tree_unpack(struct tree *tree, struct reader *reader)
{
    for (int position = 1; position < tree->count; position++) {
        if (tree_add(tree, reader_int(reader, 0, tree->count - 1)) < 0)
            return -1;
    }
    return reader_finished(reader) ? 0 : -1;
}
