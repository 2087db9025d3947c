/* Reserves a TCP port for a rank to listen on, as --torch needs for PyTorch's
 * MASTER_PORT. */
#ifndef PCL_HOST_TCP_PORT_H
#define PCL_HOST_TCP_PORT_H

#include "base/error.h"

/* Reserve a port from LOW to HIGH, or any port if both are 0.  While the caller
 * keeps *FD open, neither the kernel nor this function hands the port out
 * again, but a listener that sets SO_REUSEADDR can bind it.  Return the port,
 * or -1 with ERROR set. */
int tcp_port_reserve(int low, int high, int *fd, struct error *error);

#endif
