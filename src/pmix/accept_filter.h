/* Keeps strangers away from the PMIx server's port.
 *
 * OpenPMIx listens on loopback TCP, believes the user id that a caller claims,
 * and reads each caller's greeting with a blocking call on its only thread.
 * So any local user could stall a job just by connecting.  It has no hook for
 * this (the "listener" upcall is never made), so guard.c defines accept(),
 * which the library then calls in place of the C library's. */
#ifndef PCL_PMIX_ACCEPT_FILTER_H
#define PCL_PMIX_ACCEPT_FILTER_H

/* Once the library listens: have the kernel hold back silent callers. */
void accept_filter_enable(void);

#endif
