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

struct ranks;

/* WAIT_STATUS is waitpid()'s. */
typedef void (*ranks_exit_f)(int rank, int wait_status, void *arg);

/* All of it is borrowed for the call, and ARG until the rank has exited. */
struct rank_start {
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
    ranks_exit_f exited;
    void *arg;
};

/* Borrows KEEPER. */
struct ranks *ranks_create(const struct keeper *keeper);
void ranks_destroy(struct ranks *ranks);

/* Returns once the program runs: its process, or 0 with ERROR set. */
pid_t ranks_start(struct ranks *ranks, const struct rank_start *start,
                  struct error *error);

/* Call it on SIGCHLD.  It reports each rank that has exited. */
void ranks_reap(struct ranks *ranks);

/* Signal each rank's process group.  A terminating signal also goes to the
 * groups that they have started, as 'timeout' does for its command. */
void ranks_signal(const struct ranks *ranks, int signo);

/* Is anything left of what the ranks started? */
bool ranks_have_processes(const struct ranks *ranks);

/* Kill the ranks and all that they left.  Returns whether there was any; if
 * so, call it again after the next reap, since orphans come to us in turn. */
bool ranks_kill(const struct ranks *ranks);

#endif
