/* Publishes the job's state as Pcl* attributes of its job ad, which condor_q
 * and condor_history show.
 *
 * A separate thread sends the attributes, since each takes a round trip through
 * the shadow.  The thread sends only the latest values and pauses between
 * updates, so the cost does not grow with the job.  If the pool forbids
 * updates, they are dropped silently. */
#ifndef PCL_BATCH_CONDOR_JOB_ATTRS_H
#define PCL_BATCH_CONDOR_JOB_ATTRS_H

#include "batch/slot.h"

/* While a gang gathers, condor_q shows "23: 5 of 8 joined" as proc 0's batch
 * name and description, unless the user has set those.  Without its cluster,
 * condor_q would merge the gang's row with that of another. */
#define JOB_LABEL_END " joined"

enum job_attr {
    JOB_ATTR_PHASE,
    JOB_ATTR_SLOTS_JOINED,
    JOB_ATTR_RANKS,
    JOB_ATTR_FAILURE,
    JOB_ATTR_PEAK_MEMORY,
    JOB_ATTR_LABEL, /* follows from JOB_ATTR_SLOTS_JOINED */
    JOB_ATTR_GANG_FILES,
    JOB_ATTR_RESTARTS,
    JOB_ATTR_COUNT
};

struct job_attrs;

/* Start publishing.  Return NULL unless SLOT is node 0 of an HTCondor job that
 * has chirp.  The other functions accept NULL and then do nothing. */
struct job_attrs *job_attrs_create(const struct slot *slot);

/* Send any pending values, waiting a few seconds at most, and free ATTRS. */
void job_attrs_destroy(struct job_attrs *attrs);

void job_attrs_set_text(struct job_attrs *attrs, enum job_attr attr,
                        const char *text);
void job_attrs_set_number(struct job_attrs *attrs, enum job_attr attr,
                          int number);

#endif
