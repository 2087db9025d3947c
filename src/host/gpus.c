#include "host/gpus.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "host/gpus_private.h"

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

    if (text_starts_with(id, prefix) &&
        isdigit((unsigned char)id[strlen(prefix)]))
        text_to_int(id + strlen(prefix), 0, INT_MAX, &number);
    return number;
}

/* Return T if ID is "D.T", Level Zero's name for tile T of device D, or else
 * -1. */
static int id_tile(const char *id)
{
    size_t digits = strspn(id, "0123456789");
    int tile = -1;

    if (digits > 0 && id[digits] == '.')
        text_to_int(id + digits + 1, 0, HARDWARE_DEVICES_MAX, &tile);
    return tile;
}

struct gpu gpu_of_id(const char *id, enum vendor vendor)
{
    /* HTCondor puts one of these before a number.  "GPU" is for HIP's GPUs. */
    static const char *const prefixes[] = {"CUDA", "OCL", "GPU"};
    struct gpu gpu = {.vendor = vendor, .part = id_tile(id) + 1};
    const char *handle = id;

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (id_number(id, prefixes[i]) >= 0)
            handle += strlen(prefixes[i]);
    }
    if (text_starts_with(id, "CUDA") || text_starts_with(id, "MIG-"))
        gpu.vendor = VENDOR_NVIDIA;
    if (gpu.part > 0)
        gpu.vendor = VENDOR_INTEL;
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

bool gpu_is_mig(const struct gpu *gpu)
{
    return text_starts_with(gpu->handle, "MIG-");
}

bool gpu_names_tile(const struct gpu *gpu)
{
    return id_tile(gpu->handle) >= 0;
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
    if (!uuid || !uuid[0] || gpu_is_mig(gpu) || gpu_is_opencl(gpu))
        return;
    /* HTCondor omits the "GPU-" prefix. */
    bool has_prefix =
        text_starts_with(uuid, "GPU-") || text_starts_with(uuid, "MIG-");
    snprintf(gpu->handle, sizeof(gpu->handle), "%s%s", has_prefix ? "" : "GPU-",
             uuid);
}

bool gpu_id_matches_uuid(const char *id, const char *uuid)
{
    if (text_starts_with(id, "MIG-GPU-"))
        id += UUID_PREFIX_LENGTH;
    size_t length = strcspn(id, "/");
    return length > UUID_PREFIX_LENGTH && strncasecmp(id, uuid, length) == 0;
}

bool gpu_is_listed(const struct gpu *gpu, const struct gpu_device *devices,
                   int count)
{
    for (int i = 0; i < count; i++) {
        if (gpu_is_mig(gpu)
                ? gpu_id_matches_uuid(gpu->handle, devices[i].uuid)
                : gpu->pci[0] && strcmp(gpu->pci, devices[i].pci) == 0)
            return true;
    }
    return false;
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

/* A name for a whole device also matches any of its parts. */
static bool gpu_matches_name(const struct gpu *gpu, const struct gpu *name)
{
    if (name->pci[0] && !gpu_is_mig(name))
        return strcmp(name->pci, gpu->pci) == 0 &&
               (name->part == 0 || name->part == gpu->part);
    return strcmp(name->id, gpu->id) == 0 ||
           strcmp(name->id, gpu_of_id(gpu->id, gpu->vendor).handle) == 0 ||
           strcmp(name->id, gpu->handle) == 0 ||
           (text_starts_with(gpu->id, "GPU-") &&
            gpu_id_matches_uuid(gpu->id, name->id));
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
        buf_pack_int(out, (int)gpu->order);
    }
}

void gpus_unpack(struct gpus *gpus, struct reader *reader)
{
    for (int left = reader_int(reader, 0, HARDWARE_DEVICES_MAX);
         left > 0 && !reader->failed; left--) {
        struct gpu gpu = {0};

        reader_copy_string(reader, gpu.id, sizeof(gpu.id));
        reader_copy_string(reader, gpu.handle, sizeof(gpu.handle));
        reader_copy_string(reader, gpu.pci, sizeof(gpu.pci));
        gpu.vendor =
            (enum vendor)reader_int(reader, VENDOR_UNKNOWN, VENDOR_INTEL);
        gpu.source = (enum gpu_source)reader_int(reader, GPU_UNRESOLVED,
                                                 GPU_BY_PCI_ORDER);
        gpu.order = (enum gpu_order)reader_int(reader, GPU_ORDER_RUNTIME,
                                               GPU_ORDER_TILES);
        gpus_append(gpus, &gpu);
    }
}
