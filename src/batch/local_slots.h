/* --slots: play the batch system, and start every slot on this machine. */
#ifndef PCL_BATCH_LOCAL_SLOTS_H
#define PCL_BATCH_LOCAL_SLOTS_H

#include "batch/slot.h"

enum { LOCAL_SLOTS_MAX = 4096 };

/* Fork SLOT->count processes.  In each of them it sets SLOT->index and returns
 * true.  Here it passes our signals on to slot 0, waits for them all, and
 * returns false with the job's *STATUS. */
bool local_slots_fork(struct slot *slot, int *status);

#endif
