/* Which GPUs has this slot, and where are they?  For survey.c, which calls
 * these in order. */
#ifndef PCL_JOB_AGENT_DISCOVERY_GPUS_H
#define PCL_JOB_AGENT_DISCOVERY_GPUS_H

#include "batch/slot.h"
#include "plan/resources.h"

/* List those that the batch system, --gpus or the presets in RESOURCES name.
 * 0, or -1 with ERROR set. */
int discovery_list_gpus(const struct slot *slot, struct resources *resources,
                        struct error *error);

/* Is this slot's hardware needed to go on?  Most slots can do without. */
bool discovery_needs_hardware(const struct slot *slot,
                              const struct resources *resources);

/* Resolve the ids or, if no one has named any, take all that there are.
 * HARDWARE is NULL if it was not needed. */
void discovery_resolve_gpus(const struct slot *slot,
                            struct resources *resources,
                            const struct hardware *hardware);

#endif
