/* Watches this slot's ranks for troubles that kill no process: waiting for a
 * rank that has left, a stalled fence, MPI running as singletons.  It tells
 * the lead. */
#ifndef PCL_JOB_AGENT_HANG_MONITOR_H
#define PCL_JOB_AGENT_HANG_MONITOR_H

#include "job/agent/app_exec.h"
#include "mesh/mesh.h"

#include "world/world.h"

enum { STALL_SECONDS = 60 };

struct watch;

/* Borrows its arguments.  Create it as the ranks start. */
struct watch *watch_create(struct event_base *loop, struct mesh *mesh,
                           const struct world *world);
void watch_destroy(struct watch *watch);

/* A rank has connected or finalized. */
void watch_note_change(struct watch *watch);

/* RANK, which ran COMMAND, has exited 0 without ever connecting. */
void watch_note_absent(struct watch *watch, int rank,
                       const struct command *command);

/* Somewhere in the world a rank has gone, having finalized FINALIZE_COUNT
 * times. */
void watch_note_early_exit(struct watch *watch, int finalize_count);

#endif
