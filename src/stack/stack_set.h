/* The stacks of some slots' ranks, folded so that each distinct stack of a
 * world is kept once, with the ranks that have it. */
#ifndef PCL_STACK_STACK_SET_H
#define PCL_STACK_STACK_SET_H

#include <sys/types.h>

#include "base/bitset.h"

struct stack_group {
    int world;
    hwloc_bitmap_t ranks;
    pid_t pid;  /* of one of the ranks */
    char *text; /* a line that names the program, and then indented lines */
};

struct stack_set {
    hwloc_bitmap_t slots; /* those that have answered */
    struct stack_group *groups;
    size_t count;
};

struct stack_set *stack_set_create(void);
void stack_set_destroy(struct stack_set *set);

void stack_set_add(struct stack_set *set, int world, int rank, pid_t pid,
                   const char *text);

void stack_set_pack(const struct stack_set *set, struct buf *out);

/* Fold a packed set into SET.  Return 0, or -1 if it is malformed. */
int stack_set_merge(struct stack_set *set, int slot_count,
                    struct reader *reader);

/* Put the groups with the fewest ranks first. */
void stack_set_sort(const struct stack_set *set);

#endif
