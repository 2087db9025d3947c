/* The GPUs of a slot, by the names that it was given for them.  No I/O. */
#ifndef PCL_HOST_GPUS_H
#define PCL_HOST_GPUS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/strv.h"
#include "host/hardware.h"

/* Who told us which device an id means. */
enum gpu_source {
    GPU_UNRESOLVED,
    GPU_BY_AD,
    GPU_BY_HWLOC,
    GPU_BY_NVML,
    GPU_BY_PCI_ORDER,
};

struct gpu {
    char id[GPU_ID_SIZE]; /* "CUDA1", "OCL0", "2", "GPU-c4a646d7", "MIG-..." */
    char handle[GPU_ID_SIZE]; /* for the vendor's variable: "1", a full UUID */
    char pci[PCI_ADDRESS_SIZE]; /* empty while unresolved */
    enum vendor vendor;
    enum gpu_source source;
    bool is_pci_ordinal; /* the handle is its place in PCI order */
};

/* A zeroed list is empty. */
struct gpus {
    struct gpu *items;
    int count;
};

void gpus_release(struct gpus *gpus);
void gpus_append(struct gpus *gpus, const struct gpu *gpu);

/* Append the ids in LIST, unresolved.  A plain number is VENDOR's, if that is
 * known.  "10000", "-1", "none" and the like end the list, as they do for CUDA.
 * 0, or -1 with ERROR set; ORIGIN names the list in the message. */
int gpus_parse(struct gpus *gpus, const char *list, enum vendor vendor,
               const char *origin, struct error *error);

bool gpu_is_opencl(const struct gpu *gpu);

/* The machine ad says that GPU is at PCI and has UUID.  Either may be NULL. */
void gpu_describe(struct gpu *gpu, const char *pci, const char *uuid);

/* Resolve the ids that exactly one of the GPU_DEVICES answers to.  With
 * GPU_BY_PCI_ORDER, a number is a card's place among its vendor's. */
void gpus_resolve(struct gpus *gpus, const struct gpu_device *gpu_devices,
                  int count, enum gpu_source source);

bool gpus_are_resolved(const struct gpus *gpus);

/* Append all the accessible GPU_DEVICES of the vendor that has most of them. */
void gpus_add_all(struct gpus *gpus, const struct gpu_device *gpu_devices,
                  int count, enum gpu_source source);

/* Is each of the NAMED one of GPUS, by its id or its address? */
bool gpus_include(const struct gpus *gpus, const struct gpus *named);

/* Keep those that are NAMED, in that order. */
void gpus_narrow(struct gpus *gpus, const struct gpus *named);

/* Keep those at the places that LIST gives, if it is all such numbers. */
void gpus_pick(struct gpus *gpus, const char *list);

/* Keep the INDEXth of COUNT shares, and at least one GPU. */
void gpus_keep_share(struct gpus *gpus, int index, int count);

void gpus_pack(const struct gpus *gpus, struct buf *out);

/* Fills in an empty list, to be released, even if READER fails. */
void gpus_unpack(struct gpus *gpus, struct reader *reader);

#endif
