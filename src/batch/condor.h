/* Describes this launcher's slot from HTCondor's environment variables, job and
 * machine ads, and configuration.  Private to src/batch. */
#ifndef PCL_BATCH_CONDOR_H
#define PCL_BATCH_CONDOR_H

#include <stdbool.h>

#include "batch/slot.h"

/* If this process is in an HTCondor slot, fill in SLOT's resources.  If
 * WHOLE_JOB is set and the job is in the parallel universe, also fill in the
 * slot's index, the slot count and the rendezvous.  Return 0, or -1 with ERROR
 * set. */
int condor_describe_slot(struct slot *slot, bool whole_job,
                         struct error *error);

/* Do the same for --gang, where the slots are the jobs of this job's cluster.
 * DIRECTORY is the value of --rendezvous, or NULL.  A job whose slots HTCondor
 * schedules together is described as if it had no --gang. */
int condor_describe_gang(struct slot *slot, const char *directory,
                         struct error *error);

#endif
