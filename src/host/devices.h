/* Detects which classes of device that MPI might use exist on this host.  It
 * only looks for files in /dev and /sys, and does not check that the devices
 * work or that this job may use them. */
#ifndef PCL_HOST_DEVICES_H
#define PCL_HOST_DEVICES_H

enum device_class {
    HAS_FABRIC = 1, /* verbs, Omni-Path or Slingshot */
    HAS_GPU = 2,
    HAS_XPMEM_OR_KNEM = 4, /* kernel modules for single-copy transfers */
    HAS_ALL_DEVICES = 7,
};

/* Return the device_class bits of the classes that are present. */
int device_classes_detect(void);

#endif
