/* The lead's account of the worlds that run: which slots they still occupy, and
 * which of their ranks have died or deserted.  It retires a spawned world that
 * has ended, and puts what is to blame in the report. */
#ifndef PCL_JOB_LEADER_WORLD_MONITOR_H
#define PCL_JOB_LEADER_WORLD_MONITOR_H

#include "exchange/names_server.h"
#include "job/leader/report.h"
#include "plan/free_cpus.h"

struct world_monitor;

/* What the lead is to do about the news. */
enum fault_action {
    FAULT_ACTION_CONTINUE,
    FAULT_ACTION_STOP_SOON, /* unless the true cause turns up first */
    FAULT_ACTION_STOP,
};

/* Borrows its arguments. */
struct world_monitor *world_monitor_create(struct mesh *mesh,
                                           struct report *report,
                                           struct name_server *name_server,
                                           bool keep_going);
void world_monitor_destroy(struct world_monitor *monitor);

/* Start the first world, whose PLACEMENT is borrowed. */
void world_monitor_start_first(struct world_monitor *monitor,
                               const struct placement *placement);

/* Start another, and take its PLAN and PLACEMENT.  If IS_AWAITED, its parent
 * waits for it to call MPI_Init. */
void world_monitor_start_spawned(struct world_monitor *monitor,
                                 struct plan *plan, struct placement *placement,
                                 bool is_awaited);

/* The slots' messages.  After a terminating signal, no one is blamed for
 * deserting. */
enum fault_action world_monitor_on_fault(struct world_monitor *monitor,
                                         const struct fault *fault);
enum fault_action world_monitor_on_blocked(struct world_monitor *monitor,
                                           int world);
enum fault_action world_monitor_on_ranks_exited(struct world_monitor *monitor,
                                                int world, int slot);
void world_monitor_on_app_exited(const struct world_monitor *monitor, int world,
                                 int app, int slot);
void world_monitor_on_connected(const struct world_monitor *monitor, int world);
void world_monitor_note_termination(struct world_monitor *monitor);

/* Have all ranks of all worlds exited? */
bool world_monitor_is_idle(const struct world_monitor *monitor);

/* The lowest slot that has a rank left, or 0. */
int world_monitor_busy_slot(const struct world_monitor *monitor);

/* WORLD's, or NULL if it does not run.  Valid until it has ended. */
const struct plan *world_monitor_plan_of(const struct world_monitor *monitor,
                                         int world);

/* Borrowed, until the next news. */
struct running_worlds
world_monitor_list_running_worlds(struct world_monitor *monitor);

#endif
