/* The set of slots from which the leader still awaits a reply. */
#ifndef PCL_JOB_LEADER_PENDING_H
#define PCL_JOB_LEADER_PENDING_H

#include <stdbool.h>

/* Read-only.  A new set is empty. */
struct pending {
    bool *is_awaited; /* by slot */
    int slot_count;
    int awaited_count;
};

struct pending *pending_create(int slot_count);
void pending_destroy(struct pending *pending);

/* Await every slot but those marked in IS_LOST, which may be NULL. */
void pending_reset(struct pending *pending, const bool *is_lost);

/* Record SLOT's reply.  Return whether it was the last one awaited. */
bool pending_remove(struct pending *pending, int slot);

#endif
