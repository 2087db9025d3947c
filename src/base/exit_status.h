/* The exit statuses that are the launcher's own.  They are part of its
 * interface: submit files test them. */
#ifndef PCL_BASE_EXIT_STATUS_H
#define PCL_BASE_EXIT_STATUS_H

enum {
    STATUS_EARLY_EXIT = 1,      /* a rank exited 0 while others needed it */
    STATUS_SLOT_LOST = 75,      /* worth running again */
    STATUS_TIMEOUT = 124,       /* --timeout */
    STATUS_LAUNCH_FAILED = 125, /* the launcher refused or failed */
    STATUS_CANNOT_RUN = 126,    /* the program cannot be run */
    STATUS_NOT_FOUND = 127,     /* the program is not there */
    STATUS_SIGNALLED = 128,     /* plus the signal's number */
    STATUS_MAX = 255,
};

#endif
