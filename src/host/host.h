/* What this machine is and has.  The caller frees the results. */
#ifndef PCL_HOST_HOST_H
#define PCL_HOST_HOST_H

#include "base/bitset.h"

/* The machine's name, as users know it. */
char *host_name(void);

/* The CPUs that this process may run on, and how many they are. */
hwloc_bitmap_t host_affinity(void);
int host_usable_cpus(void);

/* How many CPUs the machine has online. */
int host_online_cpus(void);

/* How many more descriptors this process may open. */
int host_spare_descriptors(void);

/* Raise the soft limits on descriptors and locked memory to the hard ones. */
void host_raise_limits(void);

#endif
