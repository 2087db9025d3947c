#include "host/gpus.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define SEPARATORS ", \t"

enum { UUID_PREFIX_LENGTH = sizeof("GPU-") - 1 };

void gpus_release(struct gpus *gpus)
{
    free(gpus->items);
    *gpus = (struct gpus){0};
}

void gpus_append(struct gpus *gpus, const struct gpu *gpu)
{
    gpus->items = xrealloc(gpus->items, (size_t)gpus->count + 1, sizeof(*gpu));
    gpus->items[gpus->count++] = *gpu;
}

static bool id_means_none(const char *id)
{
    static const char *const words[] = {"10000", "-1", "none", "void",
                                        "NoDevFiles"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(id, words[i]) == 0)
            return true;
    }
    return false;
}

/* Return N if ID is PREFIX followed by a number N, or else -1. */
static int id_number(const char *id, const char *prefix)
{
    int number = -1;

    if (text_starts_with(id, prefix))
        text_to_int(id + strlen(prefix), 0, INT_MAX, &number);
    return number;
}

static struct gpu gpu_of_id(const char *id, enum vendor vendor)
{
    struct gpu gpu = {.vendor = vendor};
    const char *handle = id;

    if (id_number(id, "CUDA") >= 0)
        handle += strlen("CUDA");
    if (id_number(id, "OCL") >= 0)
        handle += strlen("OCL");
    if (text_starts_with(id, "CUDA") || text_starts_with(id, "MIG-"))
        gpu.vendor = VENDOR_NVIDIA;
    snprintf(gpu.id, sizeof(gpu.id), "%s", id);
    snprintf(gpu.handle, sizeof(gpu.handle), "%s", handle);
    return gpu;
}

int gpus_parse(struct gpus *gpus, const char *list, enum vendor vendor,
               const char *origin, struct error *error)
{
    struct strv ids = {0};
    int rc = 0;

    strv_split(&ids, list, SEPARATORS);
    for (size_t i = 0; i < ids.count && !id_means_none(ids.items[i]); i++) {
        if (i == HARDWARE_DEVICES_MAX || strlen(ids.items[i]) >= GPU_ID_SIZE) {
            rc = error_set(error,
                           "%s must list at most %d GPUs, by ids of at most %d "
                           "bytes",
                           origin, HARDWARE_DEVICES_MAX, GPU_ID_SIZE - 1);
            break;
        }
        struct gpu gpu = gpu_of_id(ids.items[i], vendor);
        gpus_append(gpus, &gpu);
    }
    strv_release(&ids);
    return rc;
}

bool gpu_is_opencl(const struct gpu *gpu)
{
    return text_starts_with(gpu->id, "OCL");
}

/* Convert TEXT, such as "0000:3B:00.0" or NVML's "00000000:3B:00.0", to hwloc's
 * spelling in ADDRESS.  Return false if TEXT is malformed. */
static bool pci_normalize(const char *text, char *address)
{
    unsigned long fields[4];
    char *end = NULL;

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i] = strtoul(text, &end, 16);
        if (end == text || *end != "::."[i])
            return false;
        text = end + 1;
    }
    snprintf(address, PCI_ADDRESS_SIZE, "%04x:%02x:%02x.%x",
             (uint32_t)fields[0], (uint8_t)fields[1], (uint8_t)fields[2],
             (uint8_t)fields[3]);
    return true;
}

void gpu_set_from_ad(struct gpu *gpu, const char *pci, const char *uuid)
{
    if (pci && pci_normalize(pci, gpu->pci))
        gpu->source = GPU_BY_AD;
    if (!uuid || !uuid[0] || text_starts_with(gpu->id, "MIG-") ||
        gpu_is_opencl(gpu))
        return;
    /* HTCondor omits the "GPU-" prefix. */
    bool has_prefix =
        text_starts_with(uuid, "GPU-") || text_starts_with(uuid, "MIG-");
    snprintf(gpu->handle, sizeof(gpu->handle), "%s%s", has_prefix ? "" : "GPU-",
             uuid);
}

/* Return whether ID is a prefix of UUID.  A MIG id in the old form,
 * "MIG-GPU-<uuid>/1/0", matches its parent GPU. */
static bool id_matches_uuid(const char *id, const char *uuid)
{
    if (text_starts_with(id, "MIG-GPU-"))
        id += UUID_PREFIX_LENGTH;
    size_t length = strcspn(id, "/");
    return length > UUID_PREFIX_LENGTH && strncasecmp(id, uuid, length) == 0;
}

/* Return the index of DEVICES[INDEX] among the devices of the same vendor. */
static int device_vendor_index(const struct gpu_device *devices, int index)
{
    int position = 0;

    for (int i = 0; i < index; i++)
        position += devices[i].vendor == devices[index].vendor;
    return position;
}

/* Return the device number in GPU's handle, or -1 if the handle is not a
 * number.  Intel's "1.0" means a tile of device 1. */
static int gpu_number(const struct gpu *gpu)
{
    char *before_dot = xstrndup(gpu->handle, strcspn(gpu->handle, "."));
    int number =
        id_number(gpu->vendor == VENDOR_INTEL ? before_dot : gpu->handle, "");

    free(before_dot);
    return number;
}

static bool gpu_matches_device(const struct gpu *gpu,
                               const struct gpu_device *devices, int index,
                               enum gpu_source source)
{
    const struct gpu_device *device = &devices[index];
    int number = gpu_number(gpu);

    if (gpu->pci[0])
        return strcmp(gpu->pci, device->pci) == 0;
    if (number < 0)
        return id_matches_uuid(gpu->handle, device->uuid);
    if ((gpu->vendor != VENDOR_UNKNOWN && gpu->vendor != device->vendor) ||
        text_starts_with(device->uuid, "MIG-"))
        return false;
    if (source == GPU_BY_PCI_ORDER)
        return number == device_vendor_index(devices, index);
    return number ==
           (gpu_is_opencl(gpu) ? device->opencl_ordinal : device->ordinal);
}

/* Replace a UUID handle with a form that the vendor's runtime accepts.  A
 * numeric handle is kept, because only the runtime knows for sure which device
 * it means. */
static void gpu_normalize_handle(struct gpu *gpu,
                                 const struct gpu_device *devices, int index)
{
    if (!text_starts_with(gpu->handle, "GPU-"))
        return;
    if (id_matches_uuid(gpu->handle, devices[index].uuid)) {
        /* CUDA misreads lists of abbreviated UUIDs. */
        memcpy(gpu->handle, devices[index].uuid, sizeof(gpu->handle));
    } else if (gpu->vendor != VENDOR_NVIDIA) {
        /* HTCondor and the other vendors' runtimes spell UUIDs differently. */
        snprintf(gpu->handle, sizeof(gpu->handle), "%d",
                 device_vendor_index(devices, index));
        gpu->is_pci_ordinal = true;
    }
}

static void gpu_resolve(struct gpu *gpu, const struct gpu_device *devices,
                        int count, enum gpu_source source)
{
    const struct gpu_device *found = NULL;

    for (int i = 0; i < count; i++) {
        if (!gpu_matches_device(gpu, devices, i, source))
            continue;
        if (found)
            return;
        found = &devices[i];
    }
    if (!found)
        return;
    gpu->vendor = found->vendor;
    if (gpu->source == GPU_UNRESOLVED && found->pci[0]) {
        gpu->source = source;
        memcpy(gpu->pci, found->pci, sizeof(gpu->pci));
    }
    gpu_normalize_handle(gpu, devices, (int)(found - devices));
}

void gpus_resolve(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source)
{
    for (int i = 0; i < gpus->count; i++)
        gpu_resolve(&gpus->items[i], devices, count, source);
}

bool gpus_are_resolved(const struct gpus *gpus)
{
    for (int i = 0; i < gpus->count; i++) {
        if (gpus->items[i].source == GPU_UNRESOLVED ||
            gpus->items[i].vendor == VENDOR_UNKNOWN)
            return false;
    }
    return true;
}

static enum vendor devices_main_vendor(const struct gpu_device *devices,
                                       int count)
{
    int counts[VENDOR_INTEL + 1] = {0};
    enum vendor best = VENDOR_UNKNOWN;

    for (int i = 0; i < count; i++)
        counts[devices[i].vendor] += devices[i].is_accessible;
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++)
        best = counts[vendor] > counts[best] ? vendor : best;
    return best;
}

/* Return whether DEVICES[INDEX] is an NVIDIA GPU with a unique UUID.  The UUIDs
 * in a topology file may have been removed or duplicated. */
static bool device_has_unique_uuid(const struct gpu_device *devices, int count,
                                   int index)
{
    for (int i = 0; i < count; i++) {
        if (i != index && strcmp(devices[i].uuid, devices[index].uuid) == 0)
            return false;
    }
    return devices[index].vendor == VENDOR_NVIDIA && devices[index].uuid[0];
}

static void gpus_add_device(struct gpus *gpus, const struct gpu_device *device,
                            bool by_uuid, enum gpu_source source)
{
    char *id =
        by_uuid
            ? xstrdup(device->uuid)
            : xasprintf("%s%d", device->vendor == VENDOR_NVIDIA ? "CUDA" : "",
                        device->ordinal >= 0 ? device->ordinal : gpus->count);
    struct gpu gpu = gpu_of_id(id, device->vendor);

    memcpy(gpu.pci, device->pci, sizeof(gpu.pci));
    gpu.source = source;
    gpu.is_pci_ordinal = !by_uuid && device->ordinal < 0;
    gpus_append(gpus, &gpu);
    free(id);
}

void gpus_add_all(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source)
{
    enum vendor vendor = devices_main_vendor(devices, count);
    bool has_ordinals = false;

    for (int i = 0; i < count; i++)
        has_ordinals |= devices[i].vendor == vendor && devices[i].ordinal >= 0;
    /* If the runtime's ordinals are known, add only the devices that have one,
     * in that order. */
    for (int ordinal = has_ordinals ? 0 : -1;
         ordinal < (has_ordinals ? HARDWARE_DEVICES_MAX : 0); ordinal++) {
        for (int i = 0; i < count; i++) {
            if (devices[i].is_accessible && devices[i].vendor == vendor &&
                devices[i].ordinal == ordinal)
                gpus_add_device(gpus, &devices[i],
                                device_has_unique_uuid(devices, count, i),
                                source);
        }
    }
}

static bool gpu_matches_name(const struct gpu *gpu, const struct gpu *name)
{
    if (name->pci[0] && !text_starts_with(name->id, "MIG-"))
        return strcmp(name->pci, gpu->pci) == 0;
    return strcmp(name->id, gpu->id) == 0 ||
           strcmp(name->id, gpu_of_id(gpu->id, gpu->vendor).handle) == 0 ||
           strcmp(name->id, gpu->handle) == 0 ||
           (text_starts_with(gpu->id, "GPU-") &&
            id_matches_uuid(gpu->id, name->id));
}

static const struct gpu *gpus_find(const struct gpus *gpus,
                                   const struct gpu *name)
{
    for (int i = 0; i < gpus->count; i++) {
        if (gpu_matches_name(&gpus->items[i], name))
            return &gpus->items[i];
    }
    return NULL;
}

bool gpus_include(const struct gpus *gpus, const struct gpus *named)
{
    for (int i = 0; i < named->count; i++) {
        if (!gpus_find(gpus, &named->items[i]))
            return false;
    }
    return true;
}

void gpus_keep_named(struct gpus *gpus, const struct gpus *named)
{
    struct gpus kept = {0};

    for (int i = 0; i < named->count && kept.count < gpus->count; i++) {
        const struct gpu *gpu = gpus_find(gpus, &named->items[i]);

        if (gpu)
            gpus_append(&kept, gpu);
    }
    gpus_release(gpus);
    *gpus = kept;
}

void gpus_keep_indexes(struct gpus *gpus, const char *list)
{
    struct strv positions = {0};
    struct gpus kept = {0};
    int position = 0;

    strv_split(&positions, list, SEPARATORS);
    while ((size_t)kept.count < positions.count && kept.count < gpus->count &&
           text_to_int(positions.items[kept.count], 0, gpus->count - 1,
                       &position) == 0)
        gpus_append(&kept, &gpus->items[position]);
    bool is_valid = (size_t)kept.count == positions.count;
    strv_release(&positions);
    gpus_release(is_valid ? gpus : &kept);
    if (is_valid)
        *gpus = kept;
}

void gpus_keep_share(struct gpus *gpus, int index, int count)
{
    int first = index * gpus->count / count;
    int end = (index + 1) * gpus->count / count;

    if (gpus->count == 0)
        return;
    gpus->count = end > first ? end - first : 1;
    memmove(gpus->items, gpus->items + first,
            (size_t)gpus->count * sizeof(struct gpu));
}

void gpus_pack(const struct gpus *gpus, struct buf *out)
{
    buf_pack_int(out, gpus->count);
    for (int i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];

        buf_pack_string(out, gpu->id);
        buf_pack_string(out, gpu->handle);
        buf_pack_string(out, gpu->pci);
        buf_pack_int(out, (int)gpu->vendor);
        buf_pack_int(out, (int)gpu->source);
        buf_pack_int(out, gpu->is_pci_ordinal);
    }
}

void gpus_unpack(struct gpus *gpus, struct reader *reader)
{
    for (int left = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
         left > 0 && !reader->failed; left--) {
        struct gpu gpu;

        reader_copy_string(reader, gpu.id, sizeof(gpu.id));
        reader_copy_string(reader, gpu.handle, sizeof(gpu.handle));
        reader_copy_string(reader, gpu.pci, sizeof(gpu.pci));
        gpu.vendor =
            (enum vendor)reader_int(reader, VENDOR_UNKNOWN, VENDOR_INTEL);
        gpu.source = (enum gpu_source)reader_int(reader, GPU_UNRESOLVED,
                                                 GPU_BY_PCI_ORDER);
        gpu.is_pci_ordinal = reader_bool(reader);
        gpus_append(gpus, &gpu);
    }
}
