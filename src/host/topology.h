/* Load an hwloc topology.  The caller destroys it.  Failures are NULL with
 * ERROR set. */
#ifndef PCL_HOST_TOPOLOGY_H
#define PCL_HOST_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

/* The plugins that hwloc is not to load.  Each brings a train of libraries. */
#define TOPOLOGY_PLUGINS_VARIABLE "HWLOC_PLUGINS_BLACKLIST"
#define TOPOLOGY_GPU_PLUGINS "hwloc_nvml,hwloc_rsmi"
#define TOPOLOGY_SPARE_PLUGINS                                                 \
    "hwloc_cuda,hwloc_gl,hwloc_levelzero,hwloc_opencl,hwloc_pci,hwloc_xml_"    \
    "libxml"

/* This machine's, whatever cgroup we are in, and without its devices if none
 * is a GPU or a fabric's.  It wakes the GPUs' drivers only WITH_GPUS, since
 * that can take seconds.  No other thread may be reading the environment. */
hwloc_topology_t topology_load(bool with_gpus, struct error *error);

/* Append the XML file at PATH to XML.  0, or -1 with ERROR set. */
int topology_read(const char *path, struct buf *xml, struct error *error);

/* Write TOPOLOGY to PATH as XML, if that can be done. */
void topology_write(hwloc_topology_t topology, const char *path);

/* Another machine's. */
hwloc_topology_t topology_parse(const struct buf *xml, struct error *error);

#endif
