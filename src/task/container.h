/* Guesses from a rank's command whether it starts a container, and how far that
 * container isolates the rank from the others. */
#ifndef PCL_TASK_CONTAINER_H
#define PCL_TASK_CONTAINER_H

/* The values are in order of increasing isolation. */
enum container_isolation {
    CONTAINER_NONE,
    CONTAINER_SHARES_MEMORY,    /* shares /dev/shm, PIDs and IPC */
    CONTAINER_ISOLATES_MEMORY,  /* may have its own of any of those */
    CONTAINER_ISOLATES_NETWORK, /* also has its own network namespace */
};

/* Return the strongest isolation found in ARGV or in the script that it runs
 * (see script.h).  The name of a container runtime counts only in the position
 * of a command, not as an argument. */
enum container_isolation container_guess(char *const *argv);

#endif
