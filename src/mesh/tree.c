#include "mesh/tree.h"

#include <stdlib.h>

struct tree {
    int count;
    int seated;
    int *slot_at; /* by seat */
    int *seat_of; /* by slot; 0 for one without a seat, as for slot 0 */
};

static int seat_parent(int seat)
{
    return (seat - 1) / TREE_FANOUT;
}

struct tree *tree_create(int count)
{
    struct tree *tree = xcalloc(1, sizeof(*tree));

    tree->count = count;
    tree->seated = 1;
    tree->slot_at = xcalloc((size_t)count, sizeof(int));
    tree->seat_of = xcalloc((size_t)count, sizeof(int));
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (tree) {
        free(tree->slot_at);
        free(tree->seat_of);
        free(tree);
    }
}

bool tree_is_seated(const struct tree *tree, int slot)
{
    return slot == 0 || tree->seat_of[slot] != 0;
}

int tree_seat(struct tree *tree, int slot)
{
    if (tree_is_seated(tree, slot))
        return -1;
    int seat = tree->seated++;
    tree->slot_at[seat] = slot;
    tree->seat_of[slot] = seat;
    return tree->slot_at[seat_parent(seat)];
}

bool tree_is_under(const struct tree *tree, int slot, int top)
{
    int seat = tree->seat_of[slot];

    while (seat > tree->seat_of[top])
        seat = seat_parent(seat);
    return tree_is_seated(tree, slot) && tree->slot_at[seat] == top;
}

int tree_next_hop(const struct tree *tree, int from, int to)
{
    int own = tree->seat_of[from];

    for (int seat = tree->seat_of[to]; seat > own; seat = seat_parent(seat)) {
        if (seat_parent(seat) == own)
            return tree->slot_at[seat];
    }
    return from == to ? from : tree->slot_at[seat_parent(own)];
}

void tree_pack(const struct tree *tree, struct buf *out)
{
    for (int seat = 1; seat < tree->count; seat++)
        buf_pack_int(out, tree->slot_at[seat]);
}

int tree_unpack(struct tree *tree, struct reader *reader)
{
    for (int seat = 1; seat < tree->count; seat++) {
        if (tree_seat(tree, reader_int(reader, 0, tree->count - 1)) < 0)
            return -1;
    }
    return reader_finished(reader) ? 0 : -1;
}
