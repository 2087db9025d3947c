/* Will each rank run in a container of its own?  A guess from its command. */
#ifndef PCL_TASK_CONTAINER_H
#define PCL_TASK_CONTAINER_H

enum container_isolation {
    CONTAINER_NONE,
    CONTAINER_SHARES_MEMORY,    /* it keeps the slot's /dev/shm, PIDs and IPC */
    CONTAINER_ISOLATES_MEMORY,  /* it may not */
    CONTAINER_ISOLATES_NETWORK, /* nor even its network */
};

/* Only a runtime that stands where a command does counts; see script.h. */
enum container_isolation container_guess(char *const *argv);

#endif
