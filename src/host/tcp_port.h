/* A TCP port that is kept free for a rank to listen on. */
#ifndef PCL_HOST_TCP_PORT_H
#define PCL_HOST_TCP_PORT_H

#include "base/error.h"

/* One from LOW to HIGH, or any if LOW is 0.  While the caller keeps *FD open,
 * the system gives it to no one, and neither does this function; but a listener
 * that sets SO_REUSEADDR can have it.  Returns it, or -1 with ERROR set. */
int tcp_port_reserve(int low, int high, int *fd, struct error *error);

#endif
