/* Recognizes the GPUs among hwloc's PCI devices, divides them into AMD
 * partitions and Intel tiles, and finds the ordinals and UUIDs by which the
 * vendors' runtimes know them. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/hardware_scan.h"
#include "host/kfd.h"

enum {
    CLASS_VGA = 0x0300,
    CLASS_3D = 0x0302,
    CLASS_DISPLAY = 0x0380,
    CLASS_ACCELERATOR = 0x1200,
    AMD_ES1000 = 0x515e, /* the console adapter of many servers */
};

static enum vendor vendor_of(const struct hwloc_pcidev_attr_s *pci)
{
    switch (pci->vendor_id) {
    case 0x10de:
        return VENDOR_NVIDIA;
    case 0x1002:
        return pci->device_id == AMD_ES1000 ? VENDOR_UNKNOWN : VENDOR_AMD;
    case 0x8086:
        /* An Intel GPU on bus 0 is the CPU's integrated graphics. */
        return pci->bus == 0 ? VENDOR_UNKNOWN : VENDOR_INTEL;
    default:
        return VENDOR_UNKNOWN;
    }
}

/* Return N if the name of OSDEV is PREFIX followed by a number N, or else -1.
 */
static int name_number(const struct hwloc_obj *osdev, const char *prefix)
{
    int number = -1;

    if (osdev->name && text_starts_with(osdev->name, prefix))
        text_to_int(osdev->name + strlen(prefix), 0, INT_MAX, &number);
    return number;
}

/* Return the first name_number() among the OS devices of DEVICE, or -1. */
static int osdev_number(hwloc_obj_t device, const char *prefix)
{
    int number = -1;

    for (hwloc_obj_t each = device->io_first_child; each && number < 0;
         each = each->next_sibling)
        number = name_number(each, prefix);
    return number;
}

static const char *osdev_info(hwloc_obj_t device, const char *name)
{
    const char *value = NULL;

    for (hwloc_obj_t each = device->io_first_child; each && !value;
         each = each->next_sibling)
        value = hwloc_obj_get_info_by_name(each, name);
    return value;
}

static int ordinal_of(hwloc_obj_t device)
{
    static const char *const runtimes[] = {"cuda", "rsmi", "ze"};
    int ordinal = -1;

    for (size_t i = 0; i < COUNT_OF(runtimes) && ordinal < 0; i++)
        ordinal = osdev_number(device, runtimes[i]);
    return ordinal;
}

/* hwloc names OpenCL devices "opencl<platform>d<device>". */
static int opencl_ordinal_of(hwloc_obj_t device)
{
    char prefix[] = "opencl0d";
    int ordinal = -1;

    for (; prefix[6] <= '9' && ordinal < 0; prefix[6]++)
        ordinal = osdev_number(device, prefix);
    return ordinal;
}

bool hardware_scan_is_accelerator(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    enum vendor vendor = vendor_of(pci);

    if (vendor == VENDOR_UNKNOWN)
        return false;
    return pci->class_id == CLASS_3D || pci->class_id == CLASS_DISPLAY ||
           (pci->class_id == CLASS_ACCELERATOR && vendor == VENDOR_AMD) ||
           ordinal_of(device) >= 0 || osdev_number(device, "nvml") >= 0;
}

/* A container sees every GPU in sysfs, but can open only its own.  NVIDIA GPUs
 * count as inaccessible here, because NVML lists the accessible ones. */
static bool device_is_accessible(hwloc_obj_t device, enum vendor vendor)
{
    char path[64];

    snprintf(path, sizeof(path), "/dev/dri/renderD%d",
             osdev_number(device, "renderD"));
    return vendor != VENDOR_NVIDIA && access(path, R_OK | W_OK) == 0 &&
           (vendor != VENDOR_AMD || access("/dev/kfd", R_OK | W_OK) == 0);
}

/* ROCr takes an AMD id of 0 to mean that the GPU has none. */
static void gpu_device_set_uuid(struct gpu_device *gpu, const char *nvidia,
                                const char *amd)
{
    gpu->uuid[0] = '\0';
    if (nvidia)
        snprintf(gpu->uuid, sizeof(gpu->uuid), "%s", nvidia);
    else if (amd && amd[strspn(amd, "0")])
        snprintf(gpu->uuid, sizeof(gpu->uuid), "GPU-%s", amd);
}

static void hardware_append_gpu(struct hardware *hardware,
                                const struct gpu_device *gpu)
{
    if (hardware->gpu_device_count == HARDWARE_DEVICES_MAX)
        return;
    hardware->gpu_devices =
        xrealloc(hardware->gpu_devices, (size_t)hardware->gpu_device_count + 1,
                 sizeof(*gpu));
    hardware->gpu_devices[hardware->gpu_device_count++] = *gpu;
}

/* Append what KFD lists at the address of this host's AMD GPU. */
static void hardware_append_kfd_nodes(struct hardware *hardware,
                                      const struct gpu_device *gpu)
{
    struct gpu_device *devices = NULL;
    int count = kfd_list_gpu_devices(&devices);

    for (int i = 0; i < count; i++) {
        devices[i].node = gpu->node;
        if (strcmp(devices[i].pci, gpu->pci) == 0)
            hardware_append_gpu(hardware, &devices[i]);
    }
    free(devices);
}

/* Return the OS device "rsmiORDINAL" if it is a partition of DEVICE, or NULL.
 * Older releases of hwloc attach only the first partition to the PCI device,
 * and the others to a bridge or a package. */
static hwloc_obj_t device_find_partition(hwloc_obj_t device, int ordinal)
{
    hwloc_obj_t each = device->io_first_child;

    while (each && each->prev_cousin)
        each = each->prev_cousin;
    while (each && name_number(each, "rsmi") != ordinal)
        each = each->next_cousin;
    return each && (each->parent == device ||
                    each->parent->type != HWLOC_OBJ_PCI_DEVICE)
               ? each
               : NULL;
}

/* Append what ROCm SMI listed for another host's AMD GPU.  The partitions of a
 * GPU have consecutive ordinals. */
static void hardware_append_rsmi_devices(struct hardware *hardware,
                                         hwloc_obj_t device,
                                         struct gpu_device gpu)
{
    for (; gpu.ordinal >= 0 && gpu.ordinal < HARDWARE_DEVICES_MAX;
         gpu.ordinal++) {
        hwloc_obj_t partition = device_find_partition(device, gpu.ordinal);

        if (!partition)
            break;
        gpu.opencl_ordinal = gpu.ordinal;
        gpu_device_set_uuid(&gpu, NULL,
                            hwloc_obj_get_info_by_name(partition, "AMDUUID"));
        hardware_append_gpu(hardware, &gpu);
    }
}

/* The xe driver has a directory for each tile, and so has i915 under another
 * name. */
static int sysfs_count_tiles(const char *pci)
{
    char *pattern =
        xasprintf("/sys/bus/pci/devices/%s/{tile,drm/card*/gt/gt}[0-9]", pci);
    glob_t found = {0};
    int count = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0
                    ? (int)found.gl_pathc
                    : 0;

    globfree(&found);
    free(pattern);
    return count;
}

/* hwloc shows tiles as "ze0" and "ze1", or as "ze0.0" and "ze0.1" below "ze0",
 * depending on the ZE_FLAT_DEVICE_HIERARCHY with which it ran. */
static int device_count_tiles(hwloc_obj_t device)
{
    int count = 0;

    for (hwloc_obj_t each = device->io_first_child; each;
         each = each->next_sibling) {
        if (name_number(each, "ze") >= 0)
            count += each->io_arity > 0 ? (int)each->io_arity : 1;
    }
    return count;
}

/* Level Zero counts in PCI order, but whether it counts tiles depends on the
 * job's environment, so the ordinals are left unknown. */
static void hardware_append_tiles(struct hardware *hardware,
                                  struct gpu_device gpu, int count)
{
    gpu.ordinal = gpu.opencl_ordinal = -1;
    for (int i = 0; i == 0 || i < count; i++)
        hardware_append_gpu(hardware, &gpu);
}

/* Append the parts of the PCI DEVICE, which GPU describes as a whole, or else
 * GPU itself. */
static void hardware_append_parts(struct hardware *hardware, hwloc_obj_t device,
                                  const struct gpu_device *gpu,
                                  bool is_this_host)
{
    int first = hardware->gpu_device_count;

    if (gpu->vendor == VENDOR_INTEL)
        hardware_append_tiles(hardware, *gpu,
                              is_this_host ? sysfs_count_tiles(gpu->pci)
                                           : device_count_tiles(device));
    else if (gpu->vendor == VENDOR_AMD && is_this_host)
        hardware_append_kfd_nodes(hardware, gpu);
    else if (gpu->vendor == VENDOR_AMD)
        hardware_append_rsmi_devices(hardware, device, *gpu);
    int count = hardware->gpu_device_count - first;
    if (count == 0)
        hardware_append_gpu(hardware, gpu);
    for (int i = 0; count > 1 && i < count; i++)
        hardware->gpu_devices[first + i].part = i + 1;
}

void hardware_scan_gpu(struct hardware *hardware, hwloc_obj_t device, int node,
                       bool is_this_host)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    /* On this host hwloc's ordinals are not used, because a runtime numbers
     * only the GPUs that this slot may open. */
    struct gpu_device gpu = {
        .vendor = vendor_of(pci),
        .node = node,
        .ordinal = is_this_host ? -1 : ordinal_of(device),
        .opencl_ordinal = is_this_host ? -1 : opencl_ordinal_of(device),
    };

    if (gpu.vendor == VENDOR_UNKNOWN ||
        (pci->class_id != CLASS_VGA && !hardware_scan_is_accelerator(device)))
        return;
    snprintf(gpu.pci, sizeof(gpu.pci), "%04x:%02x:%02x.%x", pci->domain,
             pci->bus, pci->dev, pci->func);
    gpu_device_set_uuid(&gpu, osdev_info(device, "NVIDIAUUID"),
                        osdev_info(device, "AMDUUID"));
    gpu.is_accessible =
        !is_this_host || device_is_accessible(device, gpu.vendor);
    hardware_append_parts(hardware, device, &gpu, is_this_host);
}
