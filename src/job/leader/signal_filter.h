/* Which signals go on to the ranks?  No I/O.
 *
 * HTCondor signals every slot's launcher, and a user only one.  Either way
 * each rank must get the signal once. */
#ifndef PCL_JOB_LEADER_SIGNAL_FILTER_H
#define PCL_JOB_LEADER_SIGNAL_FILTER_H

#include <stdbool.h>

struct relay;

struct relay *relay_create(int slot_count);
void relay_destroy(struct relay *relay);

/* SLOT got SIGNO at the time NOW.  Returns whether that is a new signal for
 * the job, and not another slot's copy of the last. */
bool relay_is_new(struct relay *relay, int slot, int signo, double now);

#endif
