/* A host's CPUs, GPUs and fabric ports, and how near they are to each other.
 * It is plain data, small enough to send, and needs no hwloc topology. */
#ifndef PCL_HOST_HARDWARE_H
#define PCL_HOST_HARDWARE_H

#include <stdbool.h>

#include "base/buf.h"

enum {
    DEVICE_NAME_SIZE = 72,
    PCI_ADDRESS_SIZE = 24,
    GPU_ID_SIZE = 96,
    HARDWARE_NODES_MAX = 1 << 20,
    HARDWARE_DEVICES_MAX = 1024,
};

enum vendor { VENDOR_UNKNOWN, VENDOR_NVIDIA, VENDOR_AMD, VENDOR_INTEL };

/* The later, the more we prefer it. */
enum nic_kind {
    NIC_ETHERNET, /* RoCE, iWARP, EFA */
    NIC_OMNI_PATH,
    NIC_SLINGSHOT,
    NIC_INFINIBAND,
};

/* A NODE is a place in the tree of packages, caches, cores and PCI bridges. */

/* One hardware thread.  Core, NUMA node and package count from 0. */
struct cpu {
    int number; /* the system's */
    int node;
    int core;
    int numa;
    int package;
};

/* One GPU.  What is not known is empty, or -1. */
struct gpu_device {
    char pci[PCI_ADDRESS_SIZE]; /* "0000:3b:00.0" */
    char uuid[GPU_ID_SIZE];     /* with its "GPU-" or "MIG-" */
    enum vendor vendor;
    int node;
    int ordinal; /* as the vendor's runtime counts */
    int opencl_ordinal;
    bool is_accessible;
};

struct nic {
    char name[DEVICE_NAME_SIZE];   /* "mlx5_0:1" */
    char device[DEVICE_NAME_SIZE]; /* as libfabric knows it: "mlx5_0" */
    char fabric[DEVICE_NAME_SIZE]; /* equal for ports that reach each other */
    enum nic_kind kind;
    int node;
    bool is_active;
};

/* It owns its arrays. */
struct hardware {
    int *parents;     /* by node, and lower than it; the root is node 0 */
    struct cpu *cpus; /* in the tree's order, so a core's are adjacent */
    struct gpu_device *gpu_devices; /* in PCI order, as the ports are */
    struct nic *nics;
    int node_count;
    int cpu_count;
    int gpu_device_count;
    int nic_count;
};

void hardware_destroy(struct hardware *hardware);

void hardware_pack(const struct hardware *hardware, struct buf *out);

/* The caller destroys the result, and must not use it if READER has failed. */
struct hardware *hardware_unpack(struct reader *reader);

/* Where the ways from two nodes to the root meet.  Seen from one node, a higher
 * result is nearer, and an equal one equally near. */
int hardware_common_ancestor(const struct hardware *hardware, int from, int to);

/* The card at that address, or NULL. */
const struct gpu_device *
hardware_find_gpu_device(const struct hardware *hardware, const char *pci);

#endif
