/* This machine's place on the network. */
#ifndef PCL_HOST_NETWORK_H
#define PCL_HOST_NETWORK_H

#include <stdbool.h>
#include <sys/socket.h>

/* Is there no address but loopback's? */
bool network_is_isolated(void);

/* A word that is equal for two processes that share a loopback interface.
 * The caller frees it. */
char *network_namespace_id(void);

/* Convert numeric TEXT and PORT.  Returns the length used, or 0 if TEXT is
 * not an address.  No name is ever looked up. */
socklen_t network_parse(const char *text, int port,
                        struct sockaddr_storage *address);

#endif
