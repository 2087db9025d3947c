/* Starts, signals and reaps the processes of this launcher's ranks.
 *
 * Each rank is a process group leader, so a signal also reaches a program that
 * runs under a wrapper script.  The launcher is a subreaper: it adopts the
 * ranks' orphans, so no process that they start can escape. */
#ifndef PCL_TASK_CHILDREN_H
#define PCL_TASK_CHILDREN_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/bitset.h"
#include "base/error.h"
#include "task/process_limits.h"
#include "task/watchdog.h"

struct children;

enum { DEFAULT_TIMER_SLACK_US = 50 }; /* the kernel's */

/* Called when a rank exits, with the WAIT_STATUS that waitpid() returned. */
typedef void (*children_exit_f)(int rank, int wait_status, void *arg);

/* How to start one rank.  The pointers are borrowed for the duration of
 * children_start(), except for arg, which must stay valid until the rank
 * exits. */
struct child_spec {
    int step; /* 0 outside the steps of a job script */
    int rank;
    const char *path;
    char *const *argv;
    char *const *env;
    const char *directory;     /* working directory, or NULL */
    hwloc_const_bitmap_t cpus; /* CPUs to bind the rank to, or NULL */
    struct process_limits limits;
    /* If this is not 0, the rank is to disturb others less when it wakes.  It
     * gets this timer slack and the policy SCHED_BATCH, in place of the
     * kernel's defaults. */
    int timer_slack_us;
    int stdin_fd; /* -1 for /dev/null */
    int stdout_fd;
    int stderr_fd;
    int pmi_fd; /* keeps its descriptor number in the rank; may be -1 */
    children_exit_f exited;
    void *arg;
};

/* Make this process a subreaper.  WATCHDOG must outlive the result. */
struct children *children_create(const struct watchdog *watchdog);
void children_destroy(struct children *children);

/* Start a rank and wait until its exec has succeeded.  Return the rank's PID,
 * or 0 with ERROR set. */
pid_t children_start(struct children *children, const struct child_spec *spec,
                     struct error *error);

/* Reap all exited children, and call the exit callback of those that are ranks.
 * Call this on SIGCHLD. */
void children_reap(struct children *children);

/* The remaining functions concern the ranks of STEP, or all if that is 0.  A
 * process that has left both its rank's group and its parent is in no step. */

/* Signal each rank's process group.  A terminating signal also goes to the
 * groups that the ranks' descendants have created, as timeout(1) does. */
void children_signal(const struct children *children, int step, int signo);

/* Return true if any rank, or any process that a rank started, remains. */
bool children_have_processes(const struct children *children, int step);

/* Send SIGKILL to the ranks and to the processes that they left behind.  Return
 * true if there were any.  In that case, call this again after the next reap,
 * because their children are reparented to the launcher in turn. */
bool children_kill(const struct children *children, int step);

#endif
