/* Finds out whether ranks are stalled inside MPI.  Some MPIs cannot be told
 * that a rank has died, and would wait for it for ever. */
#ifndef PCL_TASK_STALL_PROBE_H
#define PCL_TASK_STALL_PROBE_H

#include <stdbool.h>

#include "host/procfs.h"

/* Return true if the MPI process of each of RANKS, which is the rank or a
 * descendant, stays in one MPI or PMIx call for SECONDS and moves no data. That
 * is also the result if there are no RANKS.  Return false at the first sign of
 * progress, and whenever the processes cannot be inspected.
 *
 * A process that is running is stopped for an instant for each sample.  This
 * blocks, so call it on a worker thread. */
bool ranks_are_stalled(const struct pids *ranks, double seconds);

#endif
