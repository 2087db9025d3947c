/* Builds a struct hardware, the compact model of CPUs, GPUs and NICs that rank
 * placement uses, from an hwloc topology. */
#ifndef PCL_HOST_HARDWARE_SCAN_H
#define PCL_HOST_HARDWARE_SCAN_H

#include <hwloc.h>

#include "base/strv.h"
#include "host/hardware.h"

/* Return the hardware in TOPOLOGY.  If the topology is this host's, details
 * that hwloc lacks are read from sysfs and /dev.  The caller destroys the
 * result. */
struct hardware *hardware_scan(hwloc_topology_t topology);

/* Append to NAMES the network interfaces that may be up in another host's
 * TOPOLOGY: all except those of an HCA whose ports are all down. */
void hardware_scan_interfaces(hwloc_topology_t topology, struct strv *names);

/* Add to HARDWARE the GPU or the NICs, if any, of the PCI DEVICE at NODE.
 * Private to the hardware_scan files. */
void hardware_scan_gpu(struct hardware *hardware, hwloc_obj_t device, int node,
                       bool is_this_host);
void hardware_scan_nics(struct hardware *hardware, hwloc_obj_t device, int node,
                        bool is_this_host);

/* Return whether DEVICE is certainly a compute GPU, and not just a display
 * adapter.  Private to the hardware_scan files. */
bool hardware_scan_is_accelerator(hwloc_obj_t device);

#endif
