/* The top level of a launcher: finds its slot (its piece of the batch
 * allocation), takes part in the job, and produces the exit status. */
#ifndef PCL_JOB_JOB_H
#define PCL_JOB_JOB_H

#include "job/proto/config.h"

/* Run this slot's part of the job, or with --slots every slot's.  Return the
 * status to exit with; any error has been printed.  The caller must have
 * blocked the signals that the launcher handles. */
int job_run(const struct config *given);

#endif
