/* Finds which GPUs this slot has, and which devices their ids refer to.
 * discovery.c calls these three functions in order. */
#ifndef PCL_JOB_AGENT_DISCOVERY_GPUS_H
#define PCL_JOB_AGENT_DISCOVERY_GPUS_H

#include "batch/slot.h"
#include "plan/resources.h"

/* Add to RESOURCES the GPUs that the batch system, --gpus or the variables in
 * its user_env name.  Return 0, or -1 with ERROR set. */
int discovery_list_gpus(const struct slot *slot, struct resources *resources,
                        struct error *error);

/* Return whether resolving the GPUs needs a hardware scan.  Most slots can do
 * without one. */
bool discovery_needs_hardware(const struct slot *slot,
                              const struct resources *resources);

/* Match the GPU ids to devices or, if nothing has named any, take all of the
 * host's GPUs.  HARDWARE is NULL if it was not needed. */
void discovery_resolve_gpus(const struct slot *slot,
                            struct resources *resources,
                            const struct hardware *hardware);

#endif
