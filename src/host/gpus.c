#include "host/gpus.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define SEPARATORS ", \t"

enum { KIND_LENGTH = sizeof("GPU-") - 1 };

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

/* The N of "PREFIXN", or -1. */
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

/* "0000:3B:00.0" or NVML's "00000000:3B:00.0", in hwloc's spelling. */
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

void gpu_describe(struct gpu *gpu, const char *pci, const char *uuid)
{
    if (pci && pci_normalize(pci, gpu->pci))
        gpu->source = GPU_BY_AD;
    if (!uuid || !uuid[0] || text_starts_with(gpu->id, "MIG-") ||
        gpu_is_opencl(gpu))
        return;
    /* HTCondor leaves the "GPU-" out. */
    bool has_kind =
        text_starts_with(uuid, "GPU-") || text_starts_with(uuid, "MIG-");
    snprintf(gpu->handle, sizeof(gpu->handle), "%s%s", has_kind ? "" : "GPU-",
             uuid);
}

/* Does ID begin UUID?  The old "MIG-GPU-<uuid>/1/0" counts as its parent. */
static bool id_names_uuid(const char *id, const char *uuid)
{
    if (text_starts_with(id, "MIG-GPU-"))
        id += KIND_LENGTH;
    size_t length = strcspn(id, "/");
    return length > KIND_LENGTH && strncasecmp(id, uuid, length) == 0;
}

/* The place of GPU_DEVICES[INDEX] among its vendor's. */
static int gpu_device_position(const struct gpu_device *gpu_devices, int index)
{
    int position = 0;

    for (int i = 0; i < index; i++)
        position += gpu_devices[i].vendor == gpu_devices[index].vendor;
    return position;
}

/* Of its card, or -1.  Intel's "1.0" is a tile of card 1. */
static int gpu_number(const struct gpu *gpu)
{
    char *gpu_device = xstrndup(gpu->handle, strcspn(gpu->handle, "."));
    int number =
        id_number(gpu->vendor == VENDOR_INTEL ? gpu_device : gpu->handle, "");

    free(gpu_device);
    return number;
}

static bool gpu_is_gpu_device(const struct gpu *gpu,
                              const struct gpu_device *gpu_devices, int index,
                              enum gpu_source source)
{
    const struct gpu_device *gpu_device = &gpu_devices[index];
    int number = gpu_number(gpu);

    if (gpu->pci[0])
        return strcmp(gpu->pci, gpu_device->pci) == 0;
    if (number < 0)
        return id_names_uuid(gpu->handle, gpu_device->uuid);
    if ((gpu->vendor != VENDOR_UNKNOWN && gpu->vendor != gpu_device->vendor) ||
        text_starts_with(gpu_device->uuid, "MIG-"))
        return false;
    if (source == GPU_BY_PCI_ORDER)
        return number == gpu_device_position(gpu_devices, index);
    return number == (gpu_is_opencl(gpu) ? gpu_device->opencl_ordinal
                                         : gpu_device->ordinal);
}

/* A number stays as it is: only the runtime knows for sure what it means. */
static void gpu_improve_handle(struct gpu *gpu,
                               const struct gpu_device *gpu_devices, int index)
{
    if (!text_starts_with(gpu->handle, "GPU-"))
        return;
    if (id_names_uuid(gpu->handle, gpu_devices[index].uuid)) {
        /* CUDA mistakes lists of short ones. */
        memcpy(gpu->handle, gpu_devices[index].uuid, sizeof(gpu->handle));
    } else if (gpu->vendor != VENDOR_NVIDIA) {
        /* HTCondor spells these UUIDs as their runtimes do not. */
        snprintf(gpu->handle, sizeof(gpu->handle), "%d",
                 gpu_device_position(gpu_devices, index));
        gpu->is_pci_ordinal = true;
    }
}

static void gpu_resolve(struct gpu *gpu, const struct gpu_device *gpu_devices,
                        int count, enum gpu_source source)
{
    const struct gpu_device *found = NULL;

    for (int i = 0; i < count; i++) {
        if (!gpu_is_gpu_device(gpu, gpu_devices, i, source))
            continue;
        if (found)
            return;
        found = &gpu_devices[i];
    }
    if (!found)
        return;
    gpu->vendor = found->vendor;
    if (gpu->source == GPU_UNRESOLVED && found->pci[0]) {
        gpu->source = source;
        memcpy(gpu->pci, found->pci, sizeof(gpu->pci));
    }
    gpu_improve_handle(gpu, gpu_devices, (int)(found - gpu_devices));
}

void gpus_resolve(struct gpus *gpus, const struct gpu_device *gpu_devices,
                  int count, enum gpu_source source)
{
    for (int i = 0; i < gpus->count; i++)
        gpu_resolve(&gpus->items[i], gpu_devices, count, source);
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

static enum vendor gpu_devices_main_vendor(const struct gpu_device *gpu_devices,
                                           int count)
{
    int counts[VENDOR_INTEL + 1] = {0};
    enum vendor best = VENDOR_UNKNOWN;

    for (int i = 0; i < count; i++)
        counts[gpu_devices[i].vendor] += gpu_devices[i].is_accessible;
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++)
        best = counts[vendor] > counts[best] ? vendor : best;
    return best;
}

/* A file may have been stripped of its UUIDs, or made to repeat one. */
static bool gpu_device_has_own_uuid(const struct gpu_device *gpu_devices,
                                    int count, int index)
{
    for (int i = 0; i < count; i++) {
        if (i != index &&
            strcmp(gpu_devices[i].uuid, gpu_devices[index].uuid) == 0)
            return false;
    }
    return gpu_devices[index].vendor == VENDOR_NVIDIA &&
           gpu_devices[index].uuid[0];
}

static void gpus_add_gpu_device(struct gpus *gpus,
                                const struct gpu_device *gpu_device,
                                bool by_uuid, enum gpu_source source)
{
    char *id =
        by_uuid
            ? xstrdup(gpu_device->uuid)
            : xasprintf(
                  "%s%d", gpu_device->vendor == VENDOR_NVIDIA ? "CUDA" : "",
                  gpu_device->ordinal >= 0 ? gpu_device->ordinal : gpus->count);
    struct gpu gpu = gpu_of_id(id, gpu_device->vendor);

    memcpy(gpu.pci, gpu_device->pci, sizeof(gpu.pci));
    gpu.source = source;
    gpu.is_pci_ordinal = !by_uuid && gpu_device->ordinal < 0;
    gpus_append(gpus, &gpu);
    free(id);
}

void gpus_add_all(struct gpus *gpus, const struct gpu_device *gpu_devices,
                  int count, enum gpu_source source)
{
    enum vendor vendor = gpu_devices_main_vendor(gpu_devices, count);
    bool has_ordinals = false;

    for (int i = 0; i < count; i++)
        has_ordinals |=
            gpu_devices[i].vendor == vendor && gpu_devices[i].ordinal >= 0;
    /* In the runtime's order if we know it, and then only those that it has. */
    for (int ordinal = has_ordinals ? 0 : -1;
         ordinal < (has_ordinals ? HARDWARE_DEVICES_MAX : 0); ordinal++) {
        for (int i = 0; i < count; i++) {
            if (gpu_devices[i].is_accessible &&
                gpu_devices[i].vendor == vendor &&
                gpu_devices[i].ordinal == ordinal)
                gpus_add_gpu_device(
                    gpus, &gpu_devices[i],
                    gpu_device_has_own_uuid(gpu_devices, count, i), source);
        }
    }
}

static bool gpu_answers_to(const struct gpu *gpu, const struct gpu *name)
{
    if (name->pci[0] && !text_starts_with(name->id, "MIG-"))
        return strcmp(name->pci, gpu->pci) == 0;
    return strcmp(name->id, gpu->id) == 0 ||
           strcmp(name->id, gpu_of_id(gpu->id, gpu->vendor).handle) == 0 ||
           strcmp(name->id, gpu->handle) == 0 ||
           (text_starts_with(gpu->id, "GPU-") &&
            id_names_uuid(gpu->id, name->id));
}

static const struct gpu *gpus_find(const struct gpus *gpus,
                                   const struct gpu *name)
{
    for (int i = 0; i < gpus->count; i++) {
        if (gpu_answers_to(&gpus->items[i], name))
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

void gpus_narrow(struct gpus *gpus, const struct gpus *named)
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

void gpus_pick(struct gpus *gpus, const char *list)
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
