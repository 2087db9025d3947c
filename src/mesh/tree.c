#include "mesh/tree.h"

#include <stdlib.h>

enum { NO_SLOT = -1 };

/* The slots that are filling a complete tree, in the order of their arrival. */
struct queue {
    int parent; /* of the next slot */
    int child_count;
    int last;
};

struct node {
    int parent; /* NO_SLOT for slot 0 and for slots not yet added */
    int first;
    int next_on_host;
    int next_host;
    struct queue host; /* only in a host's first slot */
};

struct tree {
    int count;
    struct node *nodes; /* by slot */
    int *arrivals;
    int size;
    struct queue hosts;
};

struct tree *tree_create(int count)
{
    struct tree *tree = xcalloc(1, sizeof(*tree));

    tree->count = count;
    tree->size = 1;
    tree->nodes = xcalloc((size_t)count, sizeof(struct node));
    tree->arrivals = xcalloc((size_t)count, sizeof(int));
    for (int slot = 0; slot < count; slot++)
        tree->nodes[slot].parent = NO_SLOT;
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (tree) {
        free(tree->nodes);
        free(tree->arrivals);
        free(tree);
    }
}

bool tree_contains(const struct tree *tree, int slot)
{
    return slot == 0 || tree->nodes[slot].parent != NO_SLOT;
}

int tree_first_on_host(const struct tree *tree, int slot)
{
    return tree->nodes[slot].first;
}

static int *tree_next_in_queue(const struct tree *tree, int slot, bool is_first)
{
    return is_first ? &tree->nodes[slot].next_host
                    : &tree->nodes[slot].next_on_host;
}

int tree_add(struct tree *tree, int slot, int first)
{
    bool is_first = slot == first;
    struct queue *queue = is_first ? &tree->hosts : &tree->nodes[first].host;

    if (tree_contains(tree, slot) ||
        (!is_first &&
         (!tree_contains(tree, first) || tree->nodes[first].first != first)))
        return -1;
    if (queue->child_count == TREE_FANOUT)
        *queue = (struct queue){
            *tree_next_in_queue(tree, queue->parent, is_first), 0, queue->last};
    *tree_next_in_queue(tree, queue->last, is_first) = slot;
    queue->last = slot;
    queue->child_count++;
    tree->nodes[slot] = (struct node){
        .parent = queue->parent, .first = first, .host = {slot, 0, slot}};
    tree->arrivals[tree->size++] = slot;
    return queue->parent;
}

bool tree_is_under(const struct tree *tree, int slot, int top)
{
    while (slot != top && slot != NO_SLOT)
        slot = tree->nodes[slot].parent;
    return slot == top && tree_contains(tree, top);
}

int tree_next_hop(const struct tree *tree, int from, int to)
{
    for (int slot = to; slot != NO_SLOT; slot = tree->nodes[slot].parent) {
        if (tree->nodes[slot].parent == from)
            return slot;
    }
    return from == to ? from : tree->nodes[from].parent;
}

void tree_pack(const struct tree *tree, struct buf *out)
{
    for (int i = 1; i < tree->count; i++) {
        buf_pack_int(out, tree->arrivals[i]);
        buf_pack_int(out, tree->nodes[tree->arrivals[i]].first);
    }
}

int tree_unpack(struct tree *tree, struct reader *reader)
{
    for (int i = 1; i < tree->count; i++) {
        int slot = reader_int(reader, 0, tree->count - 1);

        if (tree_add(tree, slot, reader_int(reader, 0, tree->count - 1)) < 0)
            return -1;
    }
    return reader_finished(reader) ? 0 : -1;
}
