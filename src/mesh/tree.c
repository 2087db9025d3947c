#include "mesh/tree.h"

#include <stdlib.h>

#include "base/job_limits.h"

enum { NO_SLOT = -1 };

/* The slots that are filling a complete tree, in the order of their arrival. */
struct queue {
    int parent; /* of the next slot */
    int child_count;
    int last;
};

/* What tree_add() keeps about a slot. */
struct node {
    int next_on_host;
    int next_host;
    int proxy_count;
    struct queue host; /* only in a host's first slot */
};

struct tree {
    int count;
    int radix;
    int *parents; /* by slot; NO_SLOT for slot 0 and for slots not yet added */
    int *firsts;  /* by slot; NULL unless the tree follows the hosts */

    /* Only slot 0 adds slots, so the arrays are NULL elsewhere. */
    struct node *nodes; /* by slot */
    int *arrivals;
    int size;
    struct queue hosts;
};

static int depth_for(int count, int radix)
{
    int depth = 0;

    for (long room = 1, level = 1; room < count; room += level *= radix)
        depth++;
    return depth;
}

/* Each level adds a delay to every message, and each child adds a copy to every
 * broadcast.  So take the fewest levels, and then the fewest children. */
static int radix_for(int count)
{
    int radix = TREE_RADIX_MIN;

    while (depth_for(count, radix) > depth_for(count, TREE_RADIX_MAX))
        radix++;
    return radix;
}

struct tree *tree_create(int count, bool follows_hosts)
{
    struct tree *tree = xcalloc(1, sizeof(*tree));

    tree->count = count;
    tree->radix = follows_hosts ? TREE_RADIX_MIN : radix_for(count);
    tree->size = 1;
    tree->parents = xcalloc((size_t)count, sizeof(int));
    tree->firsts = follows_hosts ? xcalloc((size_t)count, sizeof(int)) : NULL;
    for (int slot = 0; slot < count; slot++)
        tree->parents[slot] = NO_SLOT;
    return tree;
}

void tree_destroy(struct tree *tree)
{
    if (tree) {
        free(tree->parents);
        free(tree->firsts);
        free(tree->nodes);
        free(tree->arrivals);
        free(tree);
    }
}

bool tree_is_flat(const struct tree *tree)
{
    return !tree->firsts && tree->count <= tree->radix + 1;
}

int tree_proxy_count(const struct tree *tree)
{
    return tree->count > SLOTS_WITHOUT_PROXIES_MAX ? tree->radix : 0;
}

/* In a tree of hosts, slot 0 has children on its own host and on others. */
int tree_early_count(const struct tree *tree)
{
    int in_order = 2 * radix_for(tree->count);

    return in_order > 3 * TREE_RADIX_MIN ? in_order : 3 * TREE_RADIX_MIN;
}

bool tree_contains(const struct tree *tree, int slot)
{
    return slot == 0 || tree->parents[slot] != NO_SLOT;
}

int tree_first_on_host(const struct tree *tree, int slot)
{
    return tree->firsts ? tree->firsts[slot] : 0;
}

static int *tree_next_in_queue(const struct tree *tree, int slot, bool is_first)
{
    return is_first ? &tree->nodes[slot].next_host
                    : &tree->nodes[slot].next_on_host;
}

/* Give SLOT the next place in its complete tree, and return its parent. */
static int tree_enqueue(struct tree *tree, int slot, int first)
{
    bool is_first = slot == first;
    struct queue *queue = is_first ? &tree->hosts : &tree->nodes[first].host;

    if (queue->child_count == tree->radix)
        *queue = (struct queue){
            *tree_next_in_queue(tree, queue->parent, is_first), 0, queue->last};
    *tree_next_in_queue(tree, queue->last, is_first) = slot;
    queue->last = slot;
    queue->child_count++;
    tree->nodes[slot].host = (struct queue){slot, 0, slot};
    return queue->parent;
}

bool tree_has_room_at_root(const struct tree *tree, int slot, int first)
{
    if (!tree->nodes || first == TREE_NO_HOST)
        return true;
    const struct queue *queue =
        slot == first ? &tree->hosts : &tree->nodes[first].host;
    return queue->parent == 0 && queue->child_count < tree->radix;
}

static int tree_insert(struct tree *tree, int slot, int first, int parent)
{
    tree->parents[slot] = parent;
    if (tree->firsts && first != TREE_NO_HOST)
        tree->firsts[slot] = first;
    tree->arrivals[tree->size++] = slot;
    return parent;
}

int tree_add(struct tree *tree, int slot, int first)
{
    if (tree_contains(tree, slot))
        return NO_SLOT;
    if (!tree->nodes) {
        tree->nodes = xcalloc((size_t)tree->count, sizeof(struct node));
        tree->arrivals = xcalloc((size_t)tree->count, sizeof(int));
    }
    return tree_insert(tree, slot, first,
                       first == TREE_NO_HOST ? 0
                                             : tree_enqueue(tree, slot, first));
}

/* A broadcast to the hosts passes only through the first slot of a host. */
int tree_add_proxy(struct tree *tree, int slot, int first)
{
    int parent = NO_SLOT;

    for (int i = 1; i < tree->size; i++) {
        int child = tree->arrivals[i];

        if (tree->parents[child] == 0 &&
            (first != slot || tree_first_on_host(tree, child) == child) &&
            (parent == NO_SLOT ||
             tree->nodes[child].proxy_count < tree->nodes[parent].proxy_count))
            parent = child;
    }
    if (parent == NO_SLOT)
        return NO_SLOT;
    tree->nodes[parent].proxy_count++;
    return tree_insert(tree, slot, first, parent);
}

bool tree_is_under(const struct tree *tree, int slot, int top)
{
    while (slot != top && slot != NO_SLOT)
        slot = tree->parents[slot];
    return slot == top && tree_contains(tree, top);
}

int tree_count_under(const struct tree *tree, int top)
{
    int count = 0;

    for (int slot = 0; slot < tree->count; slot++)
        count += tree_is_under(tree, slot, top);
    return count;
}

int tree_next_hop(const struct tree *tree, int from, int to)
{
    for (int slot = to; slot != NO_SLOT; slot = tree->parents[slot]) {
        if (tree->parents[slot] == from)
            return slot;
    }
    return from == to ? from : tree->parents[from];
}

void tree_pack(const struct tree *tree, struct buf *out)
{
    buf_pack_int(out, tree->firsts != NULL);
    for (int i = 1; i < tree->count; i++) {
        buf_pack_int(out, tree->arrivals[i]);
        buf_pack_int(out, tree->parents[tree->arrivals[i]]);
        if (tree->firsts)
            buf_pack_int(out, tree->firsts[tree->arrivals[i]]);
    }
}

/* Each parent must precede its children, which rules out a cycle. */
int tree_unpack(struct tree *tree, struct reader *reader)
{
    free(tree->firsts);
    tree->firsts =
        reader_bool(reader) ? xcalloc((size_t)tree->count, sizeof(int)) : NULL;
    for (int i = 1; i < tree->count; i++) {
        int slot = reader_int(reader, 0, tree->count - 1);
        int parent = reader_int(reader, 0, tree->count - 1);

        if (tree_contains(tree, slot) || !tree_contains(tree, parent))
            return -1;
        tree->parents[slot] = parent;
        if (tree->firsts)
            tree->firsts[slot] = reader_int(reader, 0, tree->count - 1);
    }
    return reader_finished(reader) ? 0 : -1;
}
