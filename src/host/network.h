/* Identifies this process's network namespace, and parses numeric IP
 * addresses. */
#ifndef PCL_HOST_NETWORK_H
#define PCL_HOST_NETWORK_H

#include <stdbool.h>
#include <sys/socket.h>

/* Return whether this host has no usable address other than loopback. */
bool network_is_isolated(void);

/* Return an id that is equal for two processes that share a loopback interface.
 * The caller frees the result. */
char *network_namespace_id(void);

/* Convert the numeric address TEXT and PORT to ADDRESS, without any name
 * lookup.  Return the length of ADDRESS, or 0 if TEXT is not an address. */
socklen_t network_parse(const char *text, int port,
                        struct sockaddr_storage *address);

/* Return the PID at the other end of the local socket FD, or -1 if that is
 * another user's. */
pid_t socket_own_peer(int fd);

#endif
