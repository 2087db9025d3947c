/* The keeper: a child process that does nothing unless the launcher dies.
 * Then it kills the ranks and all that they started, and removes the
 * workspace. */
#ifndef PCL_TASK_WATCHDOG_H
#define PCL_TASK_WATCHDOG_H

#include <sys/types.h>

#include "base/error.h"
#include "task/session_dir.h"

struct watchdog;

/* Call it before there are threads, links or secrets.  NULL with ERROR set on
 * failure. */
struct watchdog *watchdog_create(const struct session_dir *session_dir,
                                 struct error *error);

/* Dismisses the keeper, and waits for it. */
void watchdog_destroy(struct watchdog *watchdog);

/* Add or drop a rank's process group.  Async-signal-safe, so that a rank can
 * enrol itself before it runs the user's code. */
void watchdog_add_group(const struct watchdog *watchdog, pid_t group);
void watchdog_remove_group(const struct watchdog *watchdog, pid_t group);

/* If the launcher stays stopped for SECONDS, the job has gone on without it.
 * Have it continued then, so that it finds out and cleans up. */
void watchdog_set_stop_timeout(const struct watchdog *watchdog, double seconds);

#endif
