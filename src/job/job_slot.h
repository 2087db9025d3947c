/* One slot's part in one attempt of a job.  This is private to src/job. */
#ifndef PCL_JOB_JOB_SLOT_H
#define PCL_JOB_JOB_SLOT_H

#include "job/rejoin.h"

/* Run SLOT with the options that it was GIVEN, and return its exit status.  If
 * another attempt follows, update REJOIN and execute this launcher instead. */
int job_run_slot(const struct slot *slot, const struct config *given,
                 struct rejoin *rejoin);

#endif
