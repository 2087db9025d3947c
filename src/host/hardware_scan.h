/* From an hwloc topology to the little that placement needs of it. */
#ifndef PCL_HOST_HARDWARE_SCAN_H
#define PCL_HOST_HARDWARE_SCAN_H

#include <hwloc.h>

#include "base/strv.h"
#include "host/hardware.h"

/* The caller destroys the result.  For this system's topology it also asks
 * sysfs and /dev what hwloc does not say. */
struct hardware *hardware_scan(hwloc_topology_t topology);

/* Append the network interfaces that may be up, for a topology that is not
 * this system's: those that do not belong to ports which are all down. */
void hardware_scan_interfaces(hwloc_topology_t topology, struct strv *names);

/* For scan.c: add what the PCI DEVICE at NODE has, if anything. */
void hardware_scan_gpu(struct hardware *hardware, hwloc_obj_t device, int node,
                       bool is_this_host);
void hardware_scan_nics(struct hardware *hardware, hwloc_obj_t device, int node,
                        bool is_this_host);

/* For scan.c: is DEVICE a GPU that is surely meant for computing? */
bool hardware_scan_is_accelerator(hwloc_obj_t device);

#endif
