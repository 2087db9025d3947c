/* Which signals go on to the ranks?  No I/O.
 *
 * HTCondor signals every slot's launcher, and a user only one.  Either way
 * each rank must get the signal once. */
#ifndef PCL_JOB_LEADER_SIGNAL_FILTER_H
#define PCL_JOB_LEADER_SIGNAL_FILTER_H

#include <stdbool.h>

struct signal_filter;

struct signal_filter *signal_filter_create(int slot_count);
void signal_filter_destroy(struct signal_filter *filter);

/* SLOT got SIGNO at the time NOW.  Returns whether that is a new signal for
 * the job, and not another slot's copy of the last. */
bool signal_filter_is_new(struct signal_filter *filter, int slot, int signo,
                          double now);

#endif
