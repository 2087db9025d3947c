/* Will each rank run in a container of its own?  A guess from its command. */
#ifndef PCL_TASK_CONTAINER_H
#define PCL_TASK_CONTAINER_H

enum containment {
    CONTAINMENT_NONE,
    CONTAINMENT_LIGHT,   /* it keeps the slot's /dev/shm, PIDs and IPC */
    CONTAINMENT_FULL,    /* it may not */
    CONTAINMENT_OFFLINE, /* nor even its network */
};

/* Only a runtime that stands where a command does counts; see script.h. */
enum containment container_guess(char *const *argv);

#endif
