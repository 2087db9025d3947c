/* Which slots has the lead yet to hear from?  No I/O. */
#ifndef PCL_JOB_LEADER_PENDING_H
#define PCL_JOB_LEADER_PENDING_H

#include <stdbool.h>

/* Read-only.  Nobody is awaited at first. */
struct roll {
    bool *is_awaited; /* by slot */
    int slot_count;
    int awaited_count;
};

struct roll *roll_create(int slot_count);
void roll_destroy(struct roll *roll);

/* Await every slot but those marked in IS_LOST, which may be NULL. */
void roll_call(struct roll *roll, const bool *is_lost);

/* Returns whether that was the last answer. */
bool roll_answer(struct roll *roll, int slot);

#endif
