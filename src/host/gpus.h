/* Parses the ids by which a batch system or a user names the GPUs of a slot
 * (one launcher's share of a host), and resolves them to devices.  A GPU is
 * whatever a program sees as one, so several may share a PCI address: AMD
 * partitions, MIG instances and Intel tiles.  This unit does no I/O. */
#ifndef PCL_HOST_GPUS_H
#define PCL_HOST_GPUS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/strv.h"
#include "host/hardware.h"

/* The source that mapped a GPU's id to a device. */
enum gpu_source {
    GPU_UNRESOLVED,
    GPU_BY_AD,
    GPU_BY_HWLOC,
    GPU_BY_NVML,
    GPU_BY_KFD,
    GPU_BY_PCI_ORDER,
};

/* What a numeric handle counts. */
enum gpu_order {
    GPU_ORDER_RUNTIME, /* devices, in the runtime's default order */
    GPU_ORDER_PCI,     /* devices, in PCI order */
    GPU_ORDER_TILES,   /* the tiles of Intel GPUs */
};

struct gpu {
    char id[GPU_ID_SIZE]; /* "CUDA1", "OCL0", "2", "GPU-c4a646d7", "MIG-..." */
    /* The GPU's name in a variable such as CUDA_VISIBLE_DEVICES: a number or a
     * full UUID. */
    char handle[GPU_ID_SIZE];
    char pci[PCI_ADDRESS_SIZE]; /* empty while unresolved */
    enum vendor vendor;
    enum gpu_source source;
    enum gpu_order order;
    int part; /* as in struct gpu_device; it is not packed */
};

/* A zeroed list is empty. */
struct gpus {
    struct gpu *items;
    int count;
};

void gpus_release(struct gpus *gpus);
void gpus_append(struct gpus *gpus, const struct gpu *gpu);

/* Append the ids in LIST to GPUS, unresolved.  A plain number is taken for a
 * GPU of VENDOR, which may be unknown.  "10000", "-1", "none" and the like end
 * the list, as they do for CUDA.  Return 0, or -1 with ERROR set; ORIGIN names
 * the list in the message. */
int gpus_parse(struct gpus *gpus, const char *list, enum vendor vendor,
               const char *origin, struct error *error);

bool gpu_is_opencl(const struct gpu *gpu);
bool gpu_is_mig(const struct gpu *gpu);

/* Return whether GPU's handle is like "1.0", a tile of an Intel GPU. */
bool gpu_names_tile(const struct gpu *gpu);

/* Record the PCI address and the UUID that HTCondor's machine ad gives for GPU.
 * Either may be NULL. */
void gpu_set_from_ad(struct gpu *gpu, const char *pci, const char *uuid);

/* Resolve each id that matches exactly one of the COUNT DEVICES.  If SOURCE is
 * GPU_BY_PCI_ORDER, a numeric id is an index among one vendor's devices. */
void gpus_resolve(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source);

/* If GPU's handle counts Intel tiles, change it to count the COUNT devices in
 * WHOLE, which come from gpu_devices_join_tiles(): "3" may become "1.1". */
void gpu_count_whole_devices(struct gpu *gpu, const struct gpu_device *whole,
                             int count);

/* Return whether the resolved NVIDIA GPU is one of the COUNT DEVICES. */
bool gpu_is_listed(const struct gpu *gpu, const struct gpu_device *devices,
                   int count);

bool gpus_are_resolved(const struct gpus *gpus);

/* Append the accessible DEVICES of the vendor that has the most of them. */
void gpus_add_all(struct gpus *gpus, const struct gpu_device *devices,
                  int count, enum gpu_source source);

/* Return whether every GPU in NAMED matches one in GPUS, by id or as the same
 * device. */
bool gpus_include(const struct gpus *gpus, const struct gpus *named);

/* Keep only the GPUs that match an entry of NAMED, in the order of NAMED. */
void gpus_keep_named(struct gpus *gpus, const struct gpus *named);

/* Keep only the GPUs whose indexes in GPUS are in LIST.  Change nothing unless
 * every word of LIST is a valid index. */
void gpus_keep_indexes(struct gpus *gpus, const char *list);

/* Divide GPUS into COUNT shares and keep share INDEX.  A share has at least one
 * GPU, unless GPUS is empty. */
void gpus_keep_share(struct gpus *gpus, int index, int count);

void gpus_pack(const struct gpus *gpus, struct buf *out);

/* Unpack into GPUS, which must be empty.  The caller releases GPUS even if
 * READER fails. */
void gpus_unpack(struct gpus *gpus, struct reader *reader);

#endif
