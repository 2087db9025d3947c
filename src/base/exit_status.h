/* The exit statuses that the launcher generates itself, as opposed to those
 * that it passes on from a rank.  They are a stable interface, because submit
 * files test them. */
#ifndef PCL_BASE_EXIT_STATUS_H
#define PCL_BASE_EXIT_STATUS_H

enum {
    STATUS_EARLY_EXIT = 1,      /* a rank exited 0 while others needed it */
    STATUS_SLOT_LOST = 75,      /* a slot was lost; a retry may succeed */
    STATUS_TIMEOUT = 124,       /* --timeout expired */
    STATUS_LAUNCH_FAILED = 125, /* bad configuration or launcher failure */
    STATUS_CANNOT_RUN = 126,    /* the program cannot be run */
    STATUS_NOT_FOUND = 127,     /* the program was not found */
    STATUS_SIGNALLED = 128,     /* plus the signal's number */
    STATUS_MAX = 255,
};

#endif
