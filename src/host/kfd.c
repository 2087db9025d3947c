#include "host/kfd.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define NODES "/sys/devices/virtual/kfd/kfd/topology/nodes"

enum { PROPERTIES_SIZE_MAX = 1 << 16, PATH_SIZE = 96 };

/* Return the number on the line "NAME NUMBER" of PROPERTIES, or 0. */
static uint64_t property_of(const struct strv *properties, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < properties->count; i++) {
        const char *line = properties->items[i];

        if (text_starts_with(line, name) && line[length] == ' ')
            return strtoull(line + length, NULL, 10);
    }
    return 0;
}

/* A node is a CPU or a GPU.  ROCr skips a GPU whose render node it cannot open,
 * as in a container, and leaves no gap in the ordinals. */
static bool node_is_usable_gpu(const struct strv *properties)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof(path), "/dev/dri/renderD%" PRIu64,
             property_of(properties, "drm_render_minor"));
    return property_of(properties, "simd_count") > 0 &&
           access(path, R_OK | W_OK) == 0;
}

/* The driver reports a partition's index as the number of a PCI function that
 * does not exist.  The partition then belongs to function 0. */
static void node_find_address(const struct strv *properties, char *pci)
{
    unsigned location = (uint16_t)property_of(properties, "location_id");
    char path[PATH_SIZE];

    snprintf(pci, PCI_ADDRESS_SIZE, "%04x:%02x:%02x.%x",
             (uint32_t)property_of(properties, "domain"), location >> 8,
             location >> 3 & 0x1f, location & 7);
    snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s", pci);
    if (access(path, F_OK) < 0)
        pci[strlen(pci) - 1] = '0';
}

static struct gpu_device node_describe(const struct strv *properties,
                                       int ordinal)
{
    uint64_t unique_id = property_of(properties, "unique_id");
    struct gpu_device gpu = {.vendor = VENDOR_AMD,
                             .ordinal = ordinal,
                             .opencl_ordinal = ordinal,
                             .is_accessible = true,
                             .is_from_kfd = true};

    node_find_address(properties, gpu.pci);
    if (unique_id != 0)
        snprintf(gpu.uuid, sizeof(gpu.uuid), "GPU-%016" PRIx64, unique_id);
    return gpu;
}

/* Append the lines that describe NODE, or none if a device cgroup hides it.
 * Return false if there is no such node. */
static bool node_read(int node, struct strv *properties)
{
    char *path = xasprintf(NODES "/%d/properties", node);
    bool exists = access(path, F_OK) == 0;
    struct buf text = {0};

    if (exists && file_read(path, PROPERTIES_SIZE_MAX, &text) == 0)
        strv_split(properties, buf_text(&text), "\n");
    buf_release(&text);
    free(path);
    return exists;
}

int kfd_list_gpu_devices(struct gpu_device **devices)
{
    struct strv properties = {0};
    int count = 0;

    *devices = NULL;
    if (access("/dev/kfd", R_OK | W_OK) < 0)
        return 0;
    for (int node = 0; node_read(node, &properties); node++) {
        if (node_is_usable_gpu(&properties)) {
            *devices = xrealloc(*devices, (size_t)count + 1, sizeof(**devices));
            (*devices)[count] = node_describe(&properties, count);
            count++;
        }
        strv_release(&properties);
    }
    return count;
}
