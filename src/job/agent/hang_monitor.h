/* Watches this slot's ranks for problems that kill no process, and reports them
 * to the leader in slot 0: a stalled fence, and MPI programs that run as
 * singletons. */
#ifndef PCL_JOB_AGENT_HANG_MONITOR_H
#define PCL_JOB_AGENT_HANG_MONITOR_H

#include "job/agent/app_exec.h"
#include "mesh/mesh.h"
#include "world/world.h"

struct hang_monitor;

/* Create the monitor as the ranks start.  It borrows the arguments. */
struct hang_monitor *hang_monitor_create(struct event_base *loop,
                                         struct mesh *mesh,
                                         const struct world *world);
void hang_monitor_destroy(struct hang_monitor *monitor);

/* Record that a rank has connected or finalized. */
void hang_monitor_note_change(struct hang_monitor *monitor);

/* Record that RANK, which ran EXEC, has exited 0 without ever connecting. */
void hang_monitor_note_absent(struct hang_monitor *monitor, int rank,
                              const struct app_exec *exec);

#endif
