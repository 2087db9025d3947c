/* What HTCondor tells a job through its environment, its ads and its tools.
 * Private to src/batch.  Failures are -1 with ERROR set. */
#ifndef PCL_BATCH_CONDOR_H
#define PCL_BATCH_CONDOR_H

#include <stdbool.h>

#include "batch/slot.h"

/* Were we started inside an HTCondor slot, of any universe? */
bool condor_is_present(void);

/* Fill in what this slot has. */
int condor_describe_slot(struct slot *slot, struct error *error);

/* In the parallel universe, fill in the slot's number and meeting place. */
int condor_locate_slot(struct slot *slot, struct error *error);

/* Add a line to the user log, if chirp allows. */
void condor_log(const char *text);

/* The value of a configuration knob, or NULL.  The caller frees it. */
char *condor_config_value(const char *knob);

#endif
