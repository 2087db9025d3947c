/* The watchdog is a child process that cleans up if the launcher dies.  It
 * kills the ranks and every process that they started, and removes the session
 * directories.  Until then, it claims the ranks' files in /dev/shm. */
#ifndef PCL_TASK_WATCHDOG_H
#define PCL_TASK_WATCHDOG_H

#include <sys/types.h>

#include "base/error.h"
#include "task/session_dir.h"

struct watchdog;

/* Fork the watchdog.  Call this before the launcher has threads, connections or
 * secrets, because the child is a copy of it.  On failure, return NULL with
 * ERROR set.  If the launcher dies, the watchdog first calls DIED(ARG). */
struct watchdog *watchdog_create(const struct session_dir *session_dir,
                                 void (*died)(void *arg), void *arg,
                                 struct error *error);

/* Kill and reap the watchdog, so that it does no cleanup. */
void watchdog_destroy(struct watchdog *watchdog);

/* Register or unregister a rank's process group.  These are async-signal-safe,
 * so that a rank can register itself before it runs the user's code. */
void watchdog_add_group(const struct watchdog *watchdog, pid_t group);
void watchdog_remove_group(const struct watchdog *watchdog, pid_t group);

/* Make the watchdog send SIGCONT to a launcher that stays stopped for SECONDS.
 * By then the rest of the job has given up on this launcher, which must run to
 * notice that and clean up. */
void watchdog_set_stop_timeout(const struct watchdog *watchdog, double seconds);

/* Make the watchdog scan /dev/shm FACTOR times less often. */
void watchdog_set_poll_factor(const struct watchdog *watchdog, int factor);

#endif
