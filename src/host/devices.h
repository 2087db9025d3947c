/* Which kinds of device has this host, that MPI might have a use for?  Whether
 * they work, or are ours to use, is not asked. */
#ifndef PCL_HOST_DEVICES_H
#define PCL_HOST_DEVICES_H

enum gear {
    GEAR_FABRIC = 1, /* verbs, Omni-Path or Slingshot */
    GEAR_GPU = 2,
    GEAR_COPIER = 4, /* XPMEM or KNEM */
    GEAR_ALL = 7,
};

/* A bit for each. */
int gear_detect(void);

#endif
