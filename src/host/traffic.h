/* Detects whether another process moves any data: through files and pipes,
 * shared memory, TCP or RDMA. */
#ifndef PCL_HOST_TRAFFIC_H
#define PCL_HOST_TRAFFIC_H

#include <stdint.h>
#include <sys/types.h>

/* Mix into *DIGEST the counters and the memory that change when PID moves data.
 * RDMA is counted for the whole host, if PID has a device open.  Return 0, or
 * -1 if some of them cannot be read.  This blocks, and is thread-safe. */
int traffic_digest(pid_t pid, uint64_t *digest);

#endif
