/* Load an hwloc topology.  The caller destroys it.  Failures are NULL with
 * ERROR set. */
#ifndef PCL_HOST_TOPOLOGY_H
#define PCL_HOST_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

/* This machine's, whole, whatever cgroup we are in.  It wakes the GPUs' drivers
 * only WITH_GPUS, since that can take seconds. */
hwloc_topology_t topology_load(bool with_gpus, struct error *error);

/* Append the XML file at PATH to XML.  0, or -1 with ERROR set. */
int topology_read(const char *path, struct buf *xml, struct error *error);

/* Another machine's. */
hwloc_topology_t topology_parse(const struct buf *xml, struct error *error);

#endif
