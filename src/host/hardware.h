/* A compact model of a host's CPUs, GPUs and fabric NICs, and of how near they
 * are to each other.  It is plain data, small enough to send to another host,
 * and can be used without an hwloc topology. */
#ifndef PCL_HOST_HARDWARE_H
#define PCL_HOST_HARDWARE_H

#include <stdbool.h>

#include "base/buf.h"
#include "host/rdma.h"

enum {
    DEVICE_NAME_SIZE = 72,
    PCI_ADDRESS_SIZE = 24,
    GPU_ID_SIZE = 96,
    HARDWARE_NODES_MAX = 1 << 20,
    HARDWARE_DEVICES_MAX = 1024,
};

enum vendor { VENDOR_UNKNOWN, VENDOR_NVIDIA, VENDOR_AMD, VENDOR_INTEL };

/* In this file a "node" is the index of a vertex in the host's tree of
 * packages, caches, cores and PCI bridges.  It is neither a host nor a NUMA
 * node. */

/* One hardware thread.  CORE, NUMA and PACKAGE are logical indexes from 0. */
struct cpu {
    int number; /* the operating system's CPU number */
    int node;
    int core;
    int numa;
    int package;
};

/* One GPU, as a program sees it.  An unknown string is empty, and an unknown
 * ordinal is -1. */
struct gpu_device {
    char pci[PCI_ADDRESS_SIZE]; /* "0000:3b:00.0" */
    char uuid[GPU_ID_SIZE];     /* includes the "GPU-" or "MIG-" prefix */
    enum vendor vendor;
    int node;
    int ordinal; /* the device's number in the vendor's runtime */
    int opencl_ordinal;
    /* Which AMD partition or Intel tile of the PCI device this is, counting
     * from 1, or 0 for the whole device. */
    int part;
    bool is_accessible;
    bool is_from_kfd; /* this host's AMD driver gave the ordinal */
};

/* One HCA port or Slingshot NIC. */
struct nic {
    struct rdma_port port;
    char fabric[DEVICE_NAME_SIZE]; /* equal for NICs that reach each other */
    int node;
};

/* The structure owns its arrays. */
struct hardware {
    /* The parent of each node, which has a lower index.  The root is node 0. */
    int *parents;
    struct cpu *cpus; /* in tree order, so a core's threads are adjacent */
    struct gpu_device *gpu_devices; /* in PCI order, as are the NICs */
    struct nic *nics;
    int node_count;
    int cpu_count;
    int gpu_device_count;
    int nic_count;
};

void hardware_destroy(struct hardware *hardware);

/* Replace what hwloc suggests about each NIC with what RDMA, from the same
 * host, knows about it. */
void hardware_update_nics(struct hardware *hardware, const struct rdma *rdma);

void hardware_pack(const struct hardware *hardware, struct buf *out);

/* Unpack a host's hardware.  The caller destroys the result, and must not use
 * it if READER has failed. */
struct hardware *hardware_unpack(struct reader *reader);

/* Return the lowest common ancestor of the nodes FROM and TO.  For a fixed
 * FROM, a greater result means that TO is nearer, and equal results mean
 * equally near. */
int hardware_common_ancestor(const struct hardware *hardware, int from, int to);

/* Return the first GPU at the address PCI, or NULL.  HARDWARE owns the
 * result. */
const struct gpu_device *
hardware_find_gpu_device(const struct hardware *hardware, const char *pci);

#endif
