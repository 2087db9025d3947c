/* Basic facts about this host and process: host name, CPUs and resource
 * limits. */
#ifndef PCL_HOST_HOST_H
#define PCL_HOST_HOST_H

#include <stdint.h>

#include "base/bitset.h"

/* Return the host's name.  The caller frees the result. */
char *host_name(void);

/* Return the CPUs that this process may run on.  The caller frees the result
 * with hwloc_bitmap_free(). */
hwloc_bitmap_t host_affinity(void);

/* Return the number of CPUs that this process may run on. */
int host_usable_cpus(void);

/* Return the number of CPUs that are online on the host. */
int host_online_cpus(void);

/* Return how many more file descriptors this process may open, or INT_MAX if
 * that is unknown. */
int host_spare_descriptors(void);

/* Raise the soft limits on open files and locked memory to the hard limits. */
void host_raise_limits(void);

/* Return the bytes of anonymous and shared memory that the host has in use. */
uint64_t host_used_memory(void);

#endif
