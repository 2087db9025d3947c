/* Detects which classes of device that MPI might use exist on this host.  It
 * only looks at files, and does not check that the devices work. */
#ifndef PCL_HOST_DEVICES_H
#define PCL_HOST_DEVICES_H

#include <stdbool.h>

enum device_class {
    HAS_FABRIC = 1, /* verbs, Omni-Path or Slingshot */
    HAS_GPU = 2,
    HAS_XPMEM_OR_KNEM = 4, /* kernel modules for single-copy transfers */
    HAS_ALL_DEVICES = 7,
};

/* Return the device_class bits of the classes that are present. */
int device_classes_detect(void);

/* Return whether this process is denied so many of the host's NVIDIA GPUs that
 * fewer than COUNT are left. */
bool devices_hide_gpus(int count);

#endif
