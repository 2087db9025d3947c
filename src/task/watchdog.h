/* The keeper: a child process that does nothing unless the launcher dies.
 * Then it kills the ranks and all that they started, and removes the
 * workspace. */
#ifndef PCL_TASK_WATCHDOG_H
#define PCL_TASK_WATCHDOG_H

#include <sys/types.h>

#include "base/error.h"
#include "task/session_dir.h"

struct keeper;

/* Call it before there are threads, links or secrets.  NULL with ERROR set on
 * failure. */
struct keeper *keeper_create(const struct workspace *workspace,
                             struct error *error);

/* Dismisses the keeper, and waits for it. */
void keeper_destroy(struct keeper *keeper);

/* Add or drop a rank's process group.  Async-signal-safe, so that a rank can
 * enrol itself before it runs the user's code. */
void keeper_watch(const struct keeper *keeper, pid_t group);
void keeper_forget(const struct keeper *keeper, pid_t group);

/* If the launcher stays stopped for SECONDS, the job has gone on without it.
 * Have it continued then, so that it finds out and cleans up. */
void keeper_set_patience(const struct keeper *keeper, double seconds);

#endif
