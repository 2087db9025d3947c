/* Which slots has the lead yet to hear from?  No I/O. */
#ifndef PCL_JOB_LEADER_PENDING_H
#define PCL_JOB_LEADER_PENDING_H

#include <stdbool.h>

/* Read-only.  Nobody is awaited at first. */
struct pending {
    bool *is_awaited; /* by slot */
    int slot_count;
    int awaited_count;
};

struct pending *pending_create(int slot_count);
void pending_destroy(struct pending *pending);

/* Await every slot but those marked in IS_LOST, which may be NULL. */
void pending_reset(struct pending *pending, const bool *is_lost);

/* Returns whether that was the last answer. */
bool pending_remove(struct pending *pending, int slot);

#endif
