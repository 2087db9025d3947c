/* Follows this slot's memory, and tells the leader of its peak and of whether
 * it is near its limit.  A slot that runs out of memory may be killed whole, so
 * the leader must know that beforehand.
 *
 * The monitor polls one cheap total, that of the slot's control group or of the
 * host.  Unless the group is the slot's own, a change of the total makes it
 * measure the processes, within a budget of CPU time.  The number of reports
 * grows only with the logarithm of the peak and of the time. */
#ifndef PCL_JOB_AGENT_USAGE_MONITOR_H
#define PCL_JOB_AGENT_USAGE_MONITOR_H

#include "job/agent/context.h"

struct usage_monitor;

/* The monitor does nothing in a slot with no memory limit, unless the job has
 * --usage.  Destroy it only after CONTEXT's worker. */
struct usage_monitor *usage_monitor_create(const struct agent_context *context);
void usage_monitor_destroy(struct usage_monitor *monitor);

/* ERROR describes the end of a rank or script.  If a signal killed it, add
 * whether memory is the likely cause. */
void usage_monitor_explain(struct usage_monitor *monitor, struct error *error);

/* Send the final report, once the ranks have ended.  MONITOR may be NULL. */
void usage_monitor_finish(struct usage_monitor *monitor);

#endif
