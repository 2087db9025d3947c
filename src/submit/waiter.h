/* --wait: stands in for a submitted job until that has ended. */
#ifndef PCL_SUBMIT_WAITER_H
#define PCL_SUBMIT_WAITER_H

#include "submit/job_shape.h"
#include "submit/pool.h"

/* Report JOB's progress, copy its stdout and stderr to this process's, and
 * return the launcher's exit status.  SIGINT and SIGTERM, which must be
 * blocked, remove the job. */
int waiter_run(const struct queued_job *job, const struct job_shape *shape);

#endif
