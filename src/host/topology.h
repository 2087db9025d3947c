/* Loads the hwloc topology of this host, or of another host from XML, and
 * writes a topology as XML. */
#ifndef PCL_HOST_TOPOLOGY_H
#define PCL_HOST_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

/* The hwloc plugins to disable, because each loads many shared libraries.  The
 * GPU plugins are needed only to find GPUs, and the others never. */
#define TOPOLOGY_PLUGINS_VARIABLE "HWLOC_PLUGINS_BLACKLIST"
#define TOPOLOGY_GPU_PLUGINS "hwloc_nvml,hwloc_rsmi"
#define TOPOLOGY_UNUSED_PLUGINS                                                \
    "hwloc_cuda,hwloc_gl,hwloc_levelzero,hwloc_opencl,hwloc_pci,hwloc_xml_"    \
    "libxml"

/* Keep hwloc from loading the plugins that topology_load() with WITH_GPUS will
 * not use, unless the user has chosen them.  This sets a variable, so call it
 * before there are threads. */
void topology_prepare(bool with_gpus);

/* Return whether ASSIGNMENT is that variable, which the ranks must not inherit.
 */
bool topology_is_own_variable(const char *assignment);

/* Load this host's whole topology, including what is outside this process's
 * cgroup.  I/O devices are left out if the host has no GPU and no fabric NIC.
 * The GPU drivers are queried only if WITH_GPUS is set, since that can take
 * seconds.    The caller
 * destroys the result.  Return NULL with ERROR set on failure. */
hwloc_topology_t topology_load(bool with_gpus, struct error *error);

/* Append the file at PATH to XML.  Return 0, or -1 with ERROR set. */
int topology_read(const char *path, struct buf *xml, struct error *error);

/* Write TOPOLOGY to PATH as XML.  On failure, silently remove PATH. */
void topology_write(hwloc_topology_t topology, const char *path);

/* Parse another host's topology from XML.  The caller destroys the result.
 * Return NULL with ERROR set on failure. */
hwloc_topology_t topology_parse(const struct buf *xml, struct error *error);

#endif
