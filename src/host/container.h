/* Will each rank run in a container of its own?  A guess from its command. */
#ifndef PCL_HOST_CONTAINER_H
#define PCL_HOST_CONTAINER_H

enum containment {
    CONTAINMENT_NONE,
    CONTAINMENT_LIGHT,   /* it keeps the slot's /dev/shm, PIDs and IPC */
    CONTAINMENT_FULL,    /* it may not */
    CONTAINMENT_OFFLINE, /* nor even its network */
};

/* It goes by the words of ARGV, which may be empty, and by those of the script
 * that ARGV[0] names in the current directory. */
enum containment container_guess(char *const *argv);

#endif
