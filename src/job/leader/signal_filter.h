/* Drops the duplicates among the signals that the slots report to slot 0.
 *
 * HTCondor signals every slot's launcher, and a user only one.  Either way each
 * rank must get the signal once. */
#ifndef PCL_JOB_LEADER_SIGNAL_FILTER_H
#define PCL_JOB_LEADER_SIGNAL_FILTER_H

#include <stdbool.h>

struct signal_filter;

struct signal_filter *signal_filter_create(int slot_count);
void signal_filter_destroy(struct signal_filter *filter);

/* Record that SLOT got SIGNO at the time NOW.  Return whether that is a new
 * signal for the job, rather than another slot's copy of the last one. */
bool signal_filter_is_new(struct signal_filter *filter, int slot, int signo,
                          double now);

#endif
