/* Which kinds of device has this host, that MPI might have a use for?  Whether
 * they work, or are ours to use, is not asked. */
#ifndef PCL_HOST_DEVICES_H
#define PCL_HOST_DEVICES_H

enum device_class {
    HAS_FABRIC = 1, /* verbs, Omni-Path or Slingshot */
    HAS_GPU = 2,
    HAS_XPMEM_OR_KNEM = 4, /* XPMEM or KNEM */
    HAS_ALL_DEVICES = 7,
};

/* A bit for each. */
int device_classes_detect(void);

#endif
