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

enum job_attr {
    JOB_ATTR_PHASE,
    JOB_ATTR_SLOTS_JOINED,
    JOB_ATTR_RANKS,
    JOB_ATTR_FAILURE,
    JOB_ATTR_COUNT
};

struct job_attrs;

/* NULL, which the rest accept, unless SLOT is the first of an HTCondor job. */
struct job_attrs *job_attrs_create(const struct slot *slot);

/* Sends what is left, unless that takes more than a few seconds. */
void job_attrs_destroy(struct job_attrs *job_attrs);

void job_attrs_set_text(struct job_attrs *job_attrs, enum job_attr item,
                        const char *text);
void job_attrs_set_number(struct job_attrs *job_attrs, enum job_attr item,
                          int number);

#endif
