/* A launcher's life, from finding its slot to its exit status. */
#ifndef PCL_JOB_JOB_H
#define PCL_JOB_JOB_H

#include "job/proto/config.h"

/* Run this slot's part of the job, or every slot's for --slots.  Returns the
 * status to exit with, having printed whatever there is to say.  The signals
 * must be blocked already. */
int job_run(const struct config *config);

#endif
