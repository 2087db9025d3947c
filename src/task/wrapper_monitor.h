/* Detects the exit of an MPI program that runs under a rank's wrapper script,
 * since the script may keep running long afterwards.  This needs pidfd_open()
 * (Linux 5.3), and does nothing on older kernels. */
#ifndef PCL_TASK_WRAPPER_MONITOR_H
#define PCL_TASK_WRAPPER_MONITOR_H

#include <stdbool.h>
#include <sys/types.h>

struct event_base;
struct wrapper_monitor;

typedef void (*wrapper_monitor_f)(int rank, void *arg);

/* Start monitoring when RANK, whose process is PID, has just connected to the
 * launcher.  ENDED is called when the MPI program exits.  Return NULL unless
 * exactly one descendant of PID, and not PID itself, has loaded MPI or PMIx. */
struct wrapper_monitor *wrapper_monitor_create(struct event_base *loop,
                                               int rank, pid_t pid,
                                               wrapper_monitor_f ended,
                                               void *arg);
void wrapper_monitor_destroy(struct wrapper_monitor *monitor);

/* Return whether the program has exited.  MONITOR may be NULL. */
bool wrapper_monitor_has_ended(const struct wrapper_monitor *monitor);

/* Return whether the program is exiting or gone, and the callback has yet to
 * run. MONITOR may be NULL. */
bool wrapper_monitor_is_ending(const struct wrapper_monitor *monitor);

#endif
