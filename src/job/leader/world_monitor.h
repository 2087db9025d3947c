/* Tracks the running worlds (each an MPI_COMM_WORLD) in slot 0: which slots
 * they still occupy, and which of their ranks have failed or exited early.
 * Decides whether a fault ends the job, adds the faults to the report, and
 * removes spawned worlds that have ended. */
#ifndef PCL_JOB_LEADER_WORLD_MONITOR_H
#define PCL_JOB_LEADER_WORLD_MONITOR_H

#include "exchange/names_server.h"
#include "job/leader/report.h"
#include "plan/free_cpus.h"

struct world_monitor;

/* What the leader must do after an event. */
enum fault_action {
    FAULT_ACTION_CONTINUE,
    FAULT_ACTION_STOP_SOON, /* wait briefly for the root cause first */
    FAULT_ACTION_STOP,
};

/* The result borrows the arguments. */
struct world_monitor *world_monitor_create(struct mesh *mesh,
                                           struct report *report,
                                           struct name_server *name_server,
                                           bool keep_going);
void world_monitor_destroy(struct world_monitor *monitor);

/* Start the first world, whose PLACEMENT is borrowed. */
void world_monitor_start_first(struct world_monitor *monitor,
                               const struct placement *placement);

/* Start a spawned world, and take ownership of PLAN and PLACEMENT.  If
 * IS_AWAITED, its parent waits for it to call MPI_Init. */
void world_monitor_start_spawned(struct world_monitor *monitor,
                                 struct plan *plan, struct placement *placement,
                                 bool is_awaited);

/* Handle FAULT, BLOCKED, RANKS_EXITED, APP_EXITED and CONNECTED messages. */
enum fault_action world_monitor_on_fault(struct world_monitor *monitor,
                                         const struct fault *fault);
enum fault_action world_monitor_on_blocked(struct world_monitor *monitor,
                                           int world);
enum fault_action world_monitor_on_ranks_exited(struct world_monitor *monitor,
                                                int world, int slot);
void world_monitor_on_app_exited(const struct world_monitor *monitor, int world,
                                 int app, int slot);
void world_monitor_on_connected(const struct world_monitor *monitor, int world);

/* Record a terminating signal.  After one, no rank is blamed for exiting
 * early. */
void world_monitor_note_termination(struct world_monitor *monitor);

/* Return whether all ranks of all worlds have exited. */
bool world_monitor_is_idle(const struct world_monitor *monitor);

/* Return the lowest slot that has a rank left, or 0. */
int world_monitor_busy_slot(const struct world_monitor *monitor);

/* Return WORLD's plan, or NULL if there is no such world.  The result is
 * borrowed; a spawned world's plan is freed when that world ends. */
const struct plan *world_monitor_plan_of(const struct world_monitor *monitor,
                                         int world);

/* Return the worlds that may occupy CPUs, the first world first.  The result is
 * borrowed, and valid until the next call or event. */
struct running_worlds
world_monitor_list_running_worlds(struct world_monitor *monitor);

#endif
