/* Guesses from a rank's command whether it starts a container, and how far that
 * container isolates the rank from the others.  The container may be for
 * another command than the MPI program, so a guess must never refuse a job. */
#ifndef PCL_TASK_CONTAINER_H
#define PCL_TASK_CONTAINER_H

#include <stdbool.h>

/* The values are in order of increasing isolation. */
enum container_isolation {
    CONTAINER_NONE,
    CONTAINER_SHARES_MEMORY,   /* shares /dev/shm, PIDs and IPC */
    CONTAINER_ISOLATES_MEMORY, /* may have its own of any of those */
};

struct container {
    enum container_isolation isolation;
    bool has_own_network;
};

/* Return the strongest isolation found in ARGV or in the script that it runs
 * (see script.h).  The name of a container runtime counts only in the position
 * of a command, not as an argument. */
struct container container_guess(char *const *argv);

#endif
