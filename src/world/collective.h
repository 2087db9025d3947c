/* Collectives: fences among ranks of one or more worlds (MPI_COMM_WORLDs).
 *
 * A collective is a fence among the slots (the job's launchers) that represent
 * the member ranks.  It does not wait for a slot whose members have all failed.
 * Only src/world, src/pmi and src/pmix use this header. */
#ifndef PCL_WORLD_COLLECTIVE_H
#define PCL_WORLD_COLLECTIVE_H

#include "world/world_table.h"

enum { PROC_SET_ALL_RANKS = -1 };

/* A set of ranks from any number of worlds, which it borrows.  A zeroed struct
 * is the empty set. */
struct proc_set {
    struct proc_set_part {
        struct world *world;
        bool *ranks; /* by rank: true for a member */
    } * parts;       /* oldest world first */
    int count;
};

void proc_set_release(struct proc_set *proc_set);

/* Add RANK of WORLD, or every rank if RANK is PROC_SET_ALL_RANKS. */
void proc_set_add(struct proc_set *proc_set, struct world *world, int rank);

/* The arguments of collective_enter().  PROC_SET is borrowed until the
 * callback, and the rest for the call. */
struct collective_entry {
    /* KIND and PROC_SET together identify the collective in every slot. */
    const char *kind;
    const struct proc_set *proc_set;
    /* If true, a rank is represented by the slot that it runs in (PMI); if
     * false, by the slot that runs its PMIx server. */
    bool is_by_slot;
    const struct buf *data; /* this slot's contribution */
    bool has_failed;        /* make the collective fail in every slot */
    double timeout;         /* in seconds, or 0 for none */
};

/* Enter the collective.  CALLBACK is called exactly once, possibly before this
 * function returns.  If this slot represents no member, it is called at once
 * with FENCE_CANCELLED. */
void collective_enter(struct world_table *world_table,
                      const struct collective_entry *entry, fence_f callback,
                      void *arg);

/* Stop waiting for slots whose members have all failed.  The world table calls
 * this when a rank fails. */
void collectives_skip_failed_slots(const struct world_table *world_table);

/* Return whether this slot waits in a collective that has a timeout. */
bool collectives_have_timeout(const struct world_table *world_table);

/* Cancel the collectives that include ranks of WORLD.  The world table calls
 * this when it removes WORLD. */
void collectives_cancel(const struct world_table *world_table,
                        const struct world *world);

#endif
