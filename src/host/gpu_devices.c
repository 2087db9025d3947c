#include "host/gpu_devices.h"

#include <string.h>

bool gpu_devices_have_vendor(const struct gpu_device *devices, int count,
                             enum vendor vendor)
{
    for (int i = 0; i < count; i++) {
        if (devices[i].vendor == vendor)
            return true;
    }
    return false;
}

enum vendor gpu_devices_main_vendor(const struct gpu_device *devices, int count)
{
    int counts[VENDOR_INTEL + 1] = {0};
    enum vendor best = VENDOR_UNKNOWN;

    for (int i = 0; i < count; i++)
        counts[devices[i].vendor] += devices[i].is_accessible;
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++)
        best = counts[vendor] > counts[best] ? vendor : best;
    return best;
}

bool gpu_devices_have_ordinals(const struct gpu_device *devices, int count,
                               enum vendor vendor)
{
    for (int i = 0; i < count; i++) {
        if (devices[i].vendor == vendor && devices[i].ordinal >= 0)
            return true;
    }
    return false;
}

static bool device_is_tile(const struct gpu_device *device)
{
    return device->vendor == VENDOR_INTEL && device->part > 0;
}

bool gpu_devices_have_tiles(const struct gpu_device *devices, int count)
{
    for (int i = 0; i < count; i++) {
        if (device_is_tile(&devices[i]))
            return true;
    }
    return false;
}

int gpu_devices_count_at(const struct gpu_device *devices, int count,
                         const char *pci)
{
    int found = 0;

    for (int i = 0; i < count; i++)
        found += strcmp(devices[i].pci, pci) == 0;
    return found;
}

int gpu_devices_pci_ordinal(const struct gpu_device *devices, int count,
                            int index)
{
    const struct gpu_device *device = &devices[index];
    int ordinal = 0;

    for (int i = 0; i < count; i++) {
        if (devices[i].vendor != device->vendor)
            continue;
        if (devices[i].is_accessible && !device->is_accessible)
            return -1;
        ordinal +=
            i < index && devices[i].is_accessible == device->is_accessible;
    }
    return ordinal;
}

bool gpu_devices_uuid_is_unique(const struct gpu_device *devices, int count,
                                int index)
{
    for (int i = 0; i < count; i++) {
        if (i != index && strcmp(devices[i].uuid, devices[index].uuid) == 0)
            return false;
    }
    return devices[index].uuid[0] != '\0';
}

int gpu_devices_join_tiles(const struct gpu_device *devices, int count,
                           struct gpu_device **whole)
{
    int kept = 0;

    *whole = xcalloc((size_t)count, sizeof(**whole));
    for (int i = 0; i < count; i++) {
        struct gpu_device device = devices[i];

        if (device_is_tile(&device) && --device.part > 0)
            continue;
        (*whole)[kept++] = device;
    }
    return kept;
}
