/* Implements --slots N: simulates a batch system by forking one launcher for
 * each of N slots on this host. */
#ifndef PCL_BATCH_LOCAL_SLOTS_H
#define PCL_BATCH_LOCAL_SLOTS_H

#include "batch/slot.h"

enum { LOCAL_SLOTS_MAX = 16384 };

/* Fork SLOT->count processes.  In each child, set SLOT->index and return true.
 * In the parent, forward signals to slot 0, wait for all children, and return
 * false with the job's exit status in *STATUS. */
bool local_slots_fork(struct slot *slot, int *status);

#endif
