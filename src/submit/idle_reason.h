/* Explains why a job is idle, from the collector's list of slots.  The schedd
 * is not asked.  condor_q's own analysis does not cover the parallel universe,
 * or the number of slots that a job needs at once. */
#ifndef PCL_SUBMIT_IDLE_REASON_H
#define PCL_SUBMIT_IDLE_REASON_H

#include "submit/job_shape.h"
#include "submit/pool.h"

/* Return a clause that says why JOB, of which RUNNING slots have started, is
 * waiting for the others.  This blocks.  The caller frees the result. */
char *idle_reason_find(const struct queued_job *job,
                       const struct job_shape *shape, int running);

#endif
