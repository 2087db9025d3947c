/* Notices when the MPI program behind a rank's wrapper script ends, which the
 * script may outlive for long.  It needs Linux 5.3, and does nothing without.
 */
#ifndef PCL_TASK_WRAPPER_MONITOR_H
#define PCL_TASK_WRAPPER_MONITOR_H

#include <sys/types.h>

struct event_base;
struct wrapper_monitor;

typedef void (*wrapper_monitor_f)(int rank, void *arg);

/* RANK, whose process is PID, has just connected.  NULL unless it is clear
 * that one descendant did so, and not PID itself. */
struct wrapper_monitor *wrapper_monitor_create(struct event_base *loop,
                                               int rank, pid_t pid,
                                               wrapper_monitor_f ended,
                                               void *arg);
void wrapper_monitor_destroy(struct wrapper_monitor *wrapper_monitor);

#endif
