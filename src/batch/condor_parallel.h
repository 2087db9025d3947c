/* WantParallelScheduling gives a container or vanilla job the dedicated
 * scheduler and the parallel shadow, but HTCondor's starter does not give it
 * the variables of the parallel universe.  The job ad has their values. */
#ifndef PCL_BATCH_CONDOR_PARALLEL_H
#define PCL_BATCH_CONDOR_PARALLEL_H

#include "base/error.h"

/* In such a job, set the variables that are unset, for this process and for the
 * ranks.  Return -1 with ERROR set if the submit file lacks lines that a job of
 * several slots needs; the variables are set even then. */
int condor_parallel_export(struct error *error);

#endif
