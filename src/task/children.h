/* The processes of this slot's ranks.
 *
 * Each rank leads a process group, so a signal reaches the program behind a
 * wrapper script.  The launcher adopts what the ranks orphan, so nothing that
 * they start can escape. */
#ifndef PCL_TASK_CHILDREN_H
#define PCL_TASK_CHILDREN_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/bitset.h"
#include "base/error.h"
#include "task/watchdog.h"

struct children;

/* WAIT_STATUS is waitpid()'s. */
typedef void (*children_exit_f)(int rank, int wait_status, void *arg);

/* All of it is borrowed for the call, and ARG until the rank has exited. */
struct child_spec {
    int rank;
    const char *path;
    char *const *argv;
    char *const *env;
    const char *directory;     /* or NULL */
    hwloc_const_bitmap_t cpus; /* to pin it to, or NULL */
    bool reads_stdin;
    int stdout_fd;
    int stderr_fd;
    int pmi_fd; /* inherited under its own number */
    children_exit_f exited;
    void *arg;
};

/* Borrows WATCHDOG. */
struct children *children_create(const struct watchdog *watchdog);
void children_destroy(struct children *children);

/* Returns once the program runs: its process, or 0 with ERROR set. */
pid_t children_start(struct children *children, const struct child_spec *start,
                     struct error *error);

/* Call it on SIGCHLD.  It reports each rank that has exited. */
void children_reap(struct children *children);

/* Signal each rank's process group.  A terminating signal also goes to the
 * groups that they have started, as 'timeout' does for its command. */
void children_signal(const struct children *children, int signo);

/* Is anything left of what the ranks started? */
bool children_have_processes(const struct children *children);

/* Kill the ranks and all that they left.  Returns whether there was any; if
 * so, call it again after the next reap, since orphans come to us in turn. */
bool children_kill(const struct children *children);

#endif
