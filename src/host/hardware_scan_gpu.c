/* Recognizes the GPUs among hwloc's PCI devices, and finds the ordinals and
 * UUIDs by which the vendors' runtimes know them. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/hardware_scan.h"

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

/* Return N if DEVICE has an OS device whose name is PREFIX followed by a number
 * N, or else -1. */
static int osdev_number(hwloc_obj_t device, const char *prefix)
{
    int number = -1;

    for (hwloc_obj_t each = device->io_first_child; each && number < 0;
         each = each->next_sibling) {
        if (each->name && text_starts_with(each->name, prefix))
            text_to_int(each->name + strlen(prefix), 0, INT_MAX, &number);
    }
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

static void gpu_device_set_ids(struct gpu_device *gpu, hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    const char *nvidia = osdev_info(device, "NVIDIAUUID");
    const char *amd = osdev_info(device, "AMDUUID");

    snprintf(gpu->pci, sizeof(gpu->pci), "%04x:%02x:%02x.%x", pci->domain,
             pci->bus, pci->dev, pci->func);
    if (nvidia || amd)
        snprintf(gpu->uuid, sizeof(gpu->uuid), "%s%s", nvidia ? "" : "GPU-",
                 nvidia ? nvidia : amd);
}

void hardware_scan_gpu(struct hardware *hardware, hwloc_obj_t device, int node,
                       bool is_this_host)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    /* On this host the ordinals are left unknown, because a runtime numbers
     * only the GPUs that this slot may open. */
    struct gpu_device gpu = {
        .vendor = vendor_of(pci),
        .node = node,
        .ordinal = is_this_host ? -1 : ordinal_of(device),
        .opencl_ordinal = is_this_host ? -1 : opencl_ordinal_of(device),
    };

    if (gpu.vendor == VENDOR_UNKNOWN ||
        (pci->class_id != CLASS_VGA && !hardware_scan_is_accelerator(device)) ||
        hardware->gpu_device_count == HARDWARE_DEVICES_MAX)
        return;
    gpu_device_set_ids(&gpu, device);
    gpu.is_accessible =
        !is_this_host || device_is_accessible(device, gpu.vendor);
    hardware->gpu_devices =
        xrealloc(hardware->gpu_devices, (size_t)hardware->gpu_device_count + 1,
                 sizeof(gpu));
    hardware->gpu_devices[hardware->gpu_device_count++] = gpu;
}
