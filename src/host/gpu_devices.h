/* Answers questions about a host's GPUs, given as an array of COUNT DEVICES in
 * PCI order.  This unit does no I/O. */
#ifndef PCL_HOST_GPU_DEVICES_H
#define PCL_HOST_GPU_DEVICES_H

#include "host/hardware.h"

bool gpu_devices_have_vendor(const struct gpu_device *devices, int count,
                             enum vendor vendor);

/* Return the vendor that has the most accessible devices. */
enum vendor gpu_devices_main_vendor(const struct gpu_device *devices,
                                    int count);

/* Return whether VENDOR's runtime has numbered any of the devices. */
bool gpu_devices_have_ordinals(const struct gpu_device *devices, int count,
                               enum vendor vendor);

/* Return whether any Intel GPU is listed as several tiles. */
bool gpu_devices_have_tiles(const struct gpu_device *devices, int count);

/* Return the number of devices at the address PCI. */
int gpu_devices_count_at(const struct gpu_device *devices, int count,
                         const char *pci);

/* Return the number that DEVICES[INDEX] has if its runtime counts in PCI order,
 * or -1 if the runtime can open other devices but not that one. */
int gpu_devices_pci_ordinal(const struct gpu_device *devices, int count,
                            int index);

/* Return whether DEVICES[INDEX] has a UUID that no other device has.  The
 * partitions of an AMD GPU may share one, and the UUIDs in a topology file may
 * have been removed or duplicated. */
bool gpu_devices_uuid_is_unique(const struct gpu_device *devices, int count,
                                int index);

/* Set *WHOLE to a copy of DEVICES that has one entry for each Intel GPU, and
 * not one for each tile.  Return the copy's length.  The caller frees
 * *WHOLE. */
int gpu_devices_join_tiles(const struct gpu_device *devices, int count,
                           struct gpu_device **whole);

#endif
