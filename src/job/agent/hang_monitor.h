/* Watches this slot's ranks for troubles that kill no process: waiting for a
 * rank that has left, a stalled fence, MPI running as singletons.  It tells
 * the lead. */
#ifndef PCL_JOB_AGENT_HANG_MONITOR_H
#define PCL_JOB_AGENT_HANG_MONITOR_H

#include "job/agent/app_exec.h"
#include "mesh/mesh.h"

#include "world/world.h"

struct hang_monitor;

/* Borrows its arguments.  Create it as the ranks start. */
struct hang_monitor *hang_monitor_create(struct event_base *loop,
                                         struct mesh *mesh,
                                         const struct world *world);
void hang_monitor_destroy(struct hang_monitor *monitor);

/* A rank has connected or finalized. */
void hang_monitor_note_change(struct hang_monitor *monitor);

/* RANK, which ran EXEC, has exited 0 without ever connecting. */
void hang_monitor_note_absent(struct hang_monitor *monitor, int rank,
                              const struct app_exec *exec);

/* Somewhere in the world a rank has gone, having finalized FINALIZE_COUNT
 * times. */
void hang_monitor_note_early_exit(struct hang_monitor *monitor,
                                  int finalize_count);

#endif
