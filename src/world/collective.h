/* Fences among ranks, of one world or several.  They do not wait for a slot
 * whose members have all died.  Private to src/serve. */
#ifndef PCL_WORLD_COLLECTIVE_H
#define PCL_WORLD_COLLECTIVE_H

#include "world/world_table.h"

enum { PROC_SET_ALL_RANKS = -1 };

/* A set of ranks.  A zeroed one is empty; it borrows the worlds. */
struct proc_set {
    struct proc_set_part {
        struct world *world;
        bool *ranks;
    } * parts; /* oldest world first */
    int count;
};

void proc_set_release(struct proc_set *proc_set);
void proc_set_add(struct proc_set *proc_set, struct world *world, int rank);

/* All of it is borrowed for the call, and the cohort until the callback. */
struct collective_entry {
    const char *kind; /* with the cohort, what its members know it by */
    const struct proc_set *proc_set;
    bool is_by_slot; /* a rank's own slot speaks for it, and not its PMIx server
                      */
    const struct buf *data;
    bool has_failed;
    double timeout;
};

/* As fences_enter(), but it fails at once if this slot speaks for no member. */
void collective_enter(struct world_table *world_table,
                      const struct collective_entry *entry, fence_f callback,
                      void *arg);

/* For hub.c: there are new casualties, or WORLD is going. */
void collectives_review(const struct world_table *world_table);
void collectives_cancel(const struct world_table *world_table,
                        const struct world *world);

#endif
