/* The job's state, as attributes of its ad that condor_q and condor_history
 * show.
 *
 * A thread of its own sends them, since each takes a round trip through the
 * shadow. It sends only the latest of what has changed, and pauses in between,
 * so the cost does not grow with the job.  A pool that forbids it is left in
 * peace. */
#ifndef PCL_BATCH_CONDOR_JOB_ATTRS_H
#define PCL_BATCH_CONDOR_JOB_ATTRS_H

#include "batch/slot.h"

enum bulletin_item {
    BULLETIN_PHASE,
    BULLETIN_SLOTS_JOINED,
    BULLETIN_RANKS,
    BULLETIN_FAILURE,
    BULLETIN_ITEM_COUNT
};

struct bulletin;

/* NULL, which the rest accept, unless SLOT is the first of an HTCondor job. */
struct bulletin *bulletin_create(const struct slot *slot);

/* Sends what is left, unless that takes more than a few seconds. */
void bulletin_destroy(struct bulletin *bulletin);

void bulletin_set_text(struct bulletin *bulletin, enum bulletin_item item,
                       const char *text);
void bulletin_set_number(struct bulletin *bulletin, enum bulletin_item item,
                         int number);

#endif
