/* Matches GPU ids to a host's devices, and gives each GPU the handle by which
 * its vendor's runtime selects that device. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/gpu_devices.h"
#include "host/gpus_private.h"

/* The devices among which ids are resolved, and where they were found. */
struct catalog {
    const struct gpu_device *devices;
    int count;
    enum gpu_source source;
};

/* Return the device number in GPU's handle, or -1 if the handle is not a
 * number.  Intel's "1.0" means a tile of device 1. */
static int gpu_number(const struct gpu *gpu)
{
    char *digits =
        xstrndup(gpu->handle, gpu_names_tile(gpu) ? strcspn(gpu->handle, ".")
                                                  : sizeof(gpu->handle));
    int number = -1;

    text_to_int(digits, 0, INT_MAX, &number);
    free(digits);
    return number;
}

/* HTCondor can pad the 16 digits of an AMD GPU's id to the form of a UUID, as
 * amd-smi does.  ROCr accepts only the digits. */
static bool handle_is_padded(const char *handle, const char *uuid)
{
    char digits[] = "GPU-0123456789abcdef";
    char *out = digits + strlen("GPU-");

    return sscanf(handle, "GPU-%2cff%*4c-0000-1000-80%2c-%12c", out, out + 2,
                  out + 4) == 3 &&
           strcmp(digits, uuid) == 0;
}

static bool gpu_has_uuid_of(const struct gpu *gpu,
                            const struct gpu_device *device)
{
    return gpu_id_matches_uuid(gpu->handle, device->uuid) ||
           (device->vendor == VENDOR_AMD &&
            handle_is_padded(gpu->handle, device->uuid));
}

/* Each vendor counts from 0.  A number of no known vendor means an NVIDIA GPU
 * if the host has one, because such numbers come from CUDA_VISIBLE_DEVICES. */
static enum vendor catalog_vendor_of(const struct catalog *catalog,
                                     const struct gpu *gpu)
{
    if (gpu->vendor == VENDOR_UNKNOWN && !gpu->pci[0] && !gpu_is_opencl(gpu) &&
        gpu_devices_have_vendor(catalog->devices, catalog->count,
                                VENDOR_NVIDIA))
        return VENDOR_NVIDIA;
    return gpu->vendor;
}

/* Return the number that would name device INDEX in an id like GPU's, or -1.
 * PCI order applies only if no runtime has numbered the vendor's GPUs, or to an
 * OpenCL id.  Otherwise a number that the runtime lacks names no GPU. */
static int catalog_number_of(const struct catalog *catalog, int index,
                             const struct gpu *gpu)
{
    const struct gpu_device *device = &catalog->devices[index];
    enum vendor vendor = catalog_vendor_of(catalog, gpu);

    if ((vendor != VENDOR_UNKNOWN && vendor != device->vendor) ||
        text_starts_with(device->uuid, "MIG-"))
        return -1;
    if (catalog->source != GPU_BY_PCI_ORDER)
        return gpu_is_opencl(gpu) ? device->opencl_ordinal : device->ordinal;
    if (!gpu_is_opencl(gpu) &&
        gpu_devices_have_ordinals(catalog->devices, catalog->count,
                                  device->vendor))
        return -1;
    return gpu_devices_pci_ordinal(catalog->devices, catalog->count, index);
}

/* A PCI address is enough only if one device has it. */
static bool catalog_matches(const struct catalog *catalog, int index,
                            const struct gpu *gpu)
{
    const struct gpu_device *device = &catalog->devices[index];
    int number = gpu_number(gpu);

    if (gpu->pci[0] && strcmp(gpu->pci, device->pci) != 0)
        return false;
    if (gpu->pci[0] &&
        gpu_devices_count_at(catalog->devices, catalog->count, gpu->pci) == 1)
        return true;
    return number < 0 ? gpu_has_uuid_of(gpu, device)
                      : number == catalog_number_of(catalog, index, gpu);
}

/* Return the index of the only device that GPU matches, or -1. */
static int catalog_find(const struct catalog *catalog, const struct gpu *gpu)
{
    int found = -1;

    for (int i = 0; i < catalog->count; i++) {
        if (!catalog_matches(catalog, i, gpu))
            continue;
        if (found >= 0)
            return -1;
        found = i;
    }
    return found;
}

/* Record which device GPU is.  An address from the machine ad keeps its
 * source. */
static void gpu_set_device(struct gpu *gpu, const struct catalog *catalog,
                           int index)
{
    const struct gpu_device *device = &catalog->devices[index];

    gpu->vendor = device->vendor;
    if (!gpu_names_tile(gpu))
        gpu->part = device->part;
    if (device->vendor == VENDOR_INTEL &&
        gpu_devices_have_tiles(catalog->devices, catalog->count))
        gpu->order = GPU_ORDER_TILES;
    if (gpu->source == GPU_UNRESOLVED && device->pci[0]) {
        gpu->source = device->is_from_kfd ? GPU_BY_KFD : catalog->source;
        memcpy(gpu->pci, device->pci, sizeof(gpu->pci));
    }
}

/* Return the runtime's ordinal of device INDEX, or else its place in PCI order,
 * and record in GPU which of them it is. */
static int gpu_choose_number(struct gpu *gpu, const struct catalog *catalog,
                             int index)
{
    if (catalog->devices[index].ordinal >= 0)
        return catalog->devices[index].ordinal;
    if (gpu->order == GPU_ORDER_RUNTIME)
        gpu->order = GPU_ORDER_PCI;
    return gpu_devices_pci_ordinal(catalog->devices, catalog->count, index);
}

/* Replace GPU's handle with a form that the vendor's runtime accepts.  A number
 * is kept, because only the runtime knows for sure which device it means,
 * unless KFD has told us. */
static void gpu_normalize_handle(struct gpu *gpu, const struct catalog *catalog,
                                 int index)
{
    const struct gpu_device *device = &catalog->devices[index];
    bool is_uuid = text_starts_with(gpu->handle, "GPU-");

    if (is_uuid && gpu_has_uuid_of(gpu, device) &&
        gpu_devices_uuid_is_unique(catalog->devices, catalog->count, index)) {
        /* CUDA misreads lists of abbreviated UUIDs. */
        memcpy(gpu->handle, device->uuid, sizeof(gpu->handle));
    } else if (device->is_from_kfd ||
               (is_uuid && gpu->vendor != VENDOR_NVIDIA)) {
        /* HTCondor and the other vendors' runtimes spell UUIDs differently. */
        snprintf(gpu->handle, sizeof(gpu->handle), "%d",
                 gpu_choose_number(gpu, catalog, index));
    }
}

/* GPU matches none or several of the devices at the address from its machine
 * ad.  A number, or a UUID that CUDA reads, still selects the right one.  Any
 * other UUID leaves the GPU unresolved, since a guess could take the partition
 * of another slot. */
static void gpu_resolve_by_address(struct gpu *gpu,
                                   const struct catalog *catalog)
{
    for (int i = 0; i < catalog->count; i++) {
        enum vendor vendor = catalog->devices[i].vendor;

        if (strcmp(catalog->devices[i].pci, gpu->pci) != 0)
            continue;
        if (vendor == VENDOR_NVIDIA || gpu_number(gpu) >= 0)
            gpu->vendor = vendor;
        else
            *gpu = gpu_of_id(gpu->id, VENDOR_UNKNOWN);
        return;
    }
}

static void gpu_resolve(struct gpu *gpu, const struct catalog *catalog)
{
    int index = catalog_find(catalog, gpu);

    if (index >= 0) {
        gpu_set_device(gpu, catalog, index);
        gpu_normalize_handle(gpu, catalog, index);
    } else if (gpu->source == GPU_BY_AD) {
        gpu_resolve_by_address(gpu, catalog);
    }
}

void gpus_resolve(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source)
{
    const struct catalog catalog = {devices, count, source};

    for (int i = 0; i < gpus->count; i++)
        gpu_resolve(&gpus->items[i], &catalog);
}

void gpu_count_whole_devices(struct gpu *gpu, const struct gpu_device *whole,
                             int count)
{
    for (int i = 0; i < count && gpu->order == GPU_ORDER_TILES; i++) {
        if (strcmp(whole[i].pci, gpu->pci) != 0)
            continue;
        int number = gpu_devices_pci_ordinal(whole, count, i);
        if (gpu->part > 0)
            snprintf(gpu->handle, sizeof(gpu->handle), "%d.%d", number,
                     gpu->part - 1);
        else
            snprintf(gpu->handle, sizeof(gpu->handle), "%d", number);
        gpu->order = GPU_ORDER_RUNTIME;
    }
}

static void gpus_add_device(struct gpus *gpus, const struct catalog *catalog,
                            int index)
{
    const struct gpu_device *device = &catalog->devices[index];
    bool is_nvidia = device->vendor == VENDOR_NVIDIA;
    struct gpu gpu = {0};

    gpu_set_device(&gpu, catalog, index);
    if (is_nvidia &&
        gpu_devices_uuid_is_unique(catalog->devices, catalog->count, index)) {
        memcpy(gpu.id, device->uuid, sizeof(gpu.id));
        memcpy(gpu.handle, device->uuid, sizeof(gpu.handle));
    } else {
        int number = gpu_choose_number(&gpu, catalog, index);

        snprintf(gpu.id, sizeof(gpu.id), "%s%d", is_nvidia ? "CUDA" : "",
                 number);
        snprintf(gpu.handle, sizeof(gpu.handle), "%d", number);
    }
    gpus_append(gpus, &gpu);
}

void gpus_add_all(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source)
{
    const struct catalog catalog = {devices, count, source};
    enum vendor vendor = gpu_devices_main_vendor(devices, count);
    bool has_ordinals = gpu_devices_have_ordinals(devices, count, vendor);

    /* If the runtime's ordinals are known, add only the devices that have one,
     * in that order. */
    for (int ordinal = has_ordinals ? 0 : -1;
         ordinal < (has_ordinals ? HARDWARE_DEVICES_MAX : 0); ordinal++) {
        for (int i = 0; i < count; i++) {
            if (devices[i].is_accessible && devices[i].vendor == vendor &&
                devices[i].ordinal == ordinal)
                gpus_add_device(gpus, &catalog, i);
        }
    }
}
