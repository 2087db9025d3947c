/* Protects the PMIx server's TCP port from other users and from peers that
 * connect but send nothing.
 *
 * OpenPMIx listens on loopback TCP, trusts the user id that a peer claims, and
 * reads each peer's handshake with a blocking call on its only thread.  Any
 * local user could therefore stall a job just by connecting.  OpenPMIx has no
 * hook for this (it never makes the "listener" upcall), so accept_filter.c
 * defines accept(), which OpenPMIx then calls in place of the C library's.
 * It also holds connections back until the deferred worlds are registered; see
 * registration.c. */
#ifndef PCL_PMIX_ACCEPT_FILTER_H
#define PCL_PMIX_ACCEPT_FILTER_H

#include <stddef.h>

/* Make the kernel defer each connection until the peer has sent data.  Call
 * this once OpenPMIx is listening. */
void accept_filter_enable(void);

/* Note that a read() from FD, which may be any descriptor, has got all the
 * LENGTH bytes that it asked for. */
void accept_filter_note_read(int fd, size_t length);

#endif
