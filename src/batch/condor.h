/* What HTCondor tells a job through its environment, its ads and its tools.
 * Private to src/batch.  Failures are -1 with ERROR set. */
#ifndef PCL_BATCH_CONDOR_H
#define PCL_BATCH_CONDOR_H

#include <stdbool.h>

#include "batch/slot.h"

/* If we are in an HTCondor slot, fill in what it has; and with WHOLE_JOB, in
 * the parallel universe, its number and the meeting place too. */
int condor_describe_slot(struct slot *slot, bool whole_job,
                         struct error *error);

/* Add a line to the user log, if chirp allows. */
void condor_log(const char *text);

/* The value of a configuration knob, or NULL.  The caller frees it. */
char *condor_config_value(const char *knob);

#endif
