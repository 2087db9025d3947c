/* Fences among ranks, of one world or several.  They do not wait for a slot
 * whose members have all died.  Private to src/serve. */
#ifndef PCL_WORLD_COLLECTIVE_H
#define PCL_WORLD_COLLECTIVE_H

#include "world/world_table.h"

enum { COHORT_ALL_RANKS = -1 };

/* A set of ranks.  A zeroed one is empty; it borrows the worlds. */
struct cohort {
    struct cohort_part {
        struct world *world;
        bool *ranks;
    } * parts; /* oldest world first */
    int count;
};

void cohort_release(struct cohort *cohort);
void cohort_add(struct cohort *cohort, struct world *world, int rank);

/* All of it is borrowed for the call, and the cohort until the callback. */
struct collective_entry {
    const char *kind; /* with the cohort, what its members know it by */
    const struct cohort *cohort;
    bool is_by_slot; /* a rank's own slot speaks for it, and not its PMIx server
                      */
    const struct buf *data;
    bool has_failed;
    double timeout;
};

/* As fences_enter(), but it fails at once if this slot speaks for no member. */
void collective_enter(struct hub *hub, const struct collective_entry *entry,
                      fence_f callback, void *arg);

/* For hub.c: there are new casualties, or WORLD is going. */
void collectives_review(const struct hub *hub);
void collectives_cancel(const struct hub *hub, const struct world *world);

#endif
