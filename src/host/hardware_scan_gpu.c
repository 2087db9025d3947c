/* Which PCI devices are GPUs, and what their runtimes call them. */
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
    AMD_ES1000 = 0x515e, /* the console of many servers */
};

static enum vendor vendor_of(const struct hwloc_pcidev_attr_s *pci)
{
    switch (pci->vendor_id) {
    case 0x10de:
        return VENDOR_NVIDIA;
    case 0x1002:
        return pci->device_id == AMD_ES1000 ? VENDOR_UNKNOWN : VENDOR_AMD;
    case 0x8086:
        /* On bus 0 it is the CPU's own graphics. */
        return pci->bus == 0 ? VENDOR_UNKNOWN : VENDOR_INTEL;
    default:
        return VENDOR_UNKNOWN;
    }
}

/* The N of DEVICE's "PREFIXN" entry, or -1. */
static int entry_number(hwloc_obj_t device, const char *prefix)
{
    int number = -1;

    for (hwloc_obj_t each = device->io_first_child; each && number < 0;
         each = each->next_sibling) {
        if (each->name && text_starts_with(each->name, prefix))
            text_to_int(each->name + strlen(prefix), 0, INT_MAX, &number);
    }
    return number;
}

static const char *entry_info(hwloc_obj_t device, const char *name)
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
        ordinal = entry_number(device, runtimes[i]);
    return ordinal;
}

/* The entries are "opencl<platform>d<device>". */
static int opencl_ordinal_of(hwloc_obj_t device)
{
    char prefix[] = "opencl0d";
    int ordinal = -1;

    for (; prefix[6] <= '9' && ordinal < 0; prefix[6]++)
        ordinal = entry_number(device, prefix);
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
           ordinal_of(device) >= 0 || entry_number(device, "nvml") >= 0;
}

/* A container sees every GPU in sysfs, and can open only its own. */
static bool device_is_accessible(hwloc_obj_t device, enum vendor vendor)
{
    char path[64];

    snprintf(path, sizeof(path), "/dev/dri/renderD%d",
             entry_number(device, "renderD"));
    return vendor != VENDOR_NVIDIA && access(path, R_OK | W_OK) == 0 &&
           (vendor != VENDOR_AMD || access("/dev/kfd", R_OK | W_OK) == 0);
}

static void gpu_device_name(struct gpu_device *gpu_device, hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    const char *nvidia = entry_info(device, "NVIDIAUUID");
    const char *amd = entry_info(device, "AMDUUID");

    snprintf(gpu_device->pci, sizeof(gpu_device->pci), "%04x:%02x:%02x.%x",
             pci->domain, pci->bus, pci->dev, pci->func);
    if (nvidia || amd)
        snprintf(gpu_device->uuid, sizeof(gpu_device->uuid), "%s%s",
                 nvidia ? "" : "GPU-", nvidia ? nvidia : amd);
}

void hardware_scan_gpu(struct hardware *hardware, hwloc_obj_t device, int node,
                       bool is_this_host)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    /* Here a runtime counts only the cards that this slot may open. */
    struct gpu_device gpu_device = {
        .vendor = vendor_of(pci),
        .node = node,
        .ordinal = is_this_host ? -1 : ordinal_of(device),
        .opencl_ordinal = is_this_host ? -1 : opencl_ordinal_of(device),
    };

    if (gpu_device.vendor == VENDOR_UNKNOWN ||
        (pci->class_id != CLASS_VGA && !hardware_scan_is_accelerator(device)) ||
        hardware->gpu_device_count == HARDWARE_DEVICES_MAX)
        return;
    gpu_device_name(&gpu_device, device);
    gpu_device.is_accessible =
        !is_this_host || device_is_accessible(device, gpu_device.vendor);
    hardware->gpu_devices =
        xrealloc(hardware->gpu_devices, (size_t)hardware->gpu_device_count + 1,
                 sizeof(gpu_device));
    hardware->gpu_devices[hardware->gpu_device_count++] = gpu_device;
}
