#include "host/hardware_scan.h"

#include <stdlib.h>

/* Nodes are numbered level by level, then bridges, then PCI devices.  hwloc
 * lists a bridge before those behind it, so a parent always comes first. */
static int node_of(hwloc_topology_t topology, const struct hwloc_obj *object)
{
    int levels =
        object->depth >= 0 ? object->depth : hwloc_topology_get_depth(topology);
    unsigned node = object->logical_index;

    for (int depth = 0; depth < levels; depth++)
        node += hwloc_get_nbobjs_by_depth(topology, depth);
    if (object->type == HWLOC_OBJ_PCI_DEVICE)
        node += hwloc_get_nbobjs_by_depth(topology, HWLOC_TYPE_DEPTH_BRIDGE);
    return (int)node;
}

static void scan_level(struct hardware *hardware, hwloc_topology_t topology,
                       int depth)
{
    size_t count = hwloc_get_nbobjs_by_depth(topology, depth);

    hardware->parents = xrealloc(
        hardware->parents, (size_t)hardware->node_count + count, sizeof(int));
    for (hwloc_obj_t each = hwloc_get_obj_by_depth(topology, depth, 0); each;
         each = each->next_cousin) {
        int node = hardware->node_count++;
        int parent = each->parent ? node_of(topology, each->parent) : 0;

        hardware->parents[node] = parent >= 0 && parent < node ? parent : 0;
    }
}

/* Return the first NUMA node that is local to THREAD.  A later one with the
 * same CPUs is another kind of memory. */
static int numa_of(hwloc_topology_t topology, const struct hwloc_obj *thread)
{
    while (thread && !thread->memory_first_child)
        thread = thread->parent;
    while (thread && thread->type != HWLOC_OBJ_NUMANODE)
        thread = thread->memory_first_child;
    return thread ? (int)thread->logical_index : 0;
}

static void scan_cpus(struct hardware *hardware, hwloc_topology_t topology)
{
    int count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    const struct hwloc_obj *last_core = NULL;
    int cores = 0;

    hardware->cpus = xcalloc((size_t)count, sizeof(struct cpu));
    for (hwloc_obj_t thread = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
         thread; thread = thread->next_cousin) {
        const struct hwloc_obj *core =
            hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
        const struct hwloc_obj *package =
            hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, thread);

        cores += !core || core != last_core;
        last_core = core;
        hardware->cpus[hardware->cpu_count++] = (struct cpu){
            .number = hwloc_bitmap_first(thread->cpuset),
            .node = node_of(topology, thread),
            .core = cores - 1,
            .numa = numa_of(topology, thread),
            .package = package ? (int)package->logical_index : 0,
        };
    }
}

static uint64_t pci_address_of(const struct hwloc_obj *device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;

    return (uint64_t)pci->domain << 24 | (uint64_t)pci->bus << 16 |
           (uint64_t)pci->dev << 8 | pci->func;
}

static int devices_compare(const void *left, const void *right)
{
    uint64_t a = pci_address_of(*(const hwloc_obj_t *)left);
    uint64_t b = pci_address_of(*(const hwloc_obj_t *)right);

    return (a > b) - (a < b);
}

static void scan_devices(struct hardware *hardware, hwloc_topology_t topology)
{
    size_t count =
        hwloc_get_nbobjs_by_depth(topology, HWLOC_TYPE_DEPTH_PCI_DEVICE);
    hwloc_obj_t *devices = xcalloc(count, sizeof(hwloc_obj_t));
    bool is_this_host = hwloc_topology_is_thissystem(topology);
    bool has_accelerator = false;

    for (size_t i = 0; i < count; i++) {
        devices[i] = hwloc_get_next_pcidev(topology, i ? devices[i - 1] : NULL);
        has_accelerator |= hardware_scan_is_accelerator(devices[i]);
    }
    qsort(devices, count, sizeof(hwloc_obj_t), devices_compare);
    for (size_t i = 0; i < count; i++) {
        int node = node_of(topology, devices[i]);

        /* If another host has accelerators, assume that its other GPUs only
         * drive a display.  On this host, the drivers show which GPUs are
         * usable. */
        if (is_this_host || !has_accelerator ||
            hardware_scan_is_accelerator(devices[i]))
            hardware_scan_gpu(hardware, devices[i], node, is_this_host);
        hardware_scan_nics(hardware, devices[i], node, is_this_host);
    }
    free(devices);
}

struct hardware *hardware_scan(hwloc_topology_t topology)
{
    struct hardware *hardware = xcalloc(1, sizeof(*hardware));

    for (int depth = 0; depth < hwloc_topology_get_depth(topology); depth++)
        scan_level(hardware, topology, depth);
    scan_level(hardware, topology, HWLOC_TYPE_DEPTH_BRIDGE);
    scan_level(hardware, topology, HWLOC_TYPE_DEPTH_PCI_DEVICE);
    scan_cpus(hardware, topology);
    scan_devices(hardware, topology);
    return hardware;
}
