#include "host/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* The library's nvmlPciInfo_t, as of its _v3 calls. */
struct nvml_pci {
    char legacy_bus_id[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned pci_device_id;
    unsigned pci_subsystem_id;
    char bus_id[32];
};

/* NVML's functions, which return 0 on success, and the GPUs found so far. */
struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *uuid, unsigned size);
    int (*pci)(void *device, struct nvml_pci *pci);
    /* Older drivers lack the three MIG functions. */
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
    int (*instance_count)(void *device, unsigned *count);
    int (*instance)(void *device, unsigned index, void **instance);

    struct gpu_device *devices;
    int device_count;
};

static bool symbol_bind(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);

    memcpy(function, &address, sizeof(address));
    return address != NULL;
}

static bool nvml_bind(struct nvml *nvml, void *library)
{
    symbol_bind(library, "nvmlDeviceGetMigMode", &nvml->mig_mode);
    symbol_bind(library, "nvmlDeviceGetMaxMigDeviceCount",
                &nvml->instance_count);
    symbol_bind(library, "nvmlDeviceGetMigDeviceHandleByIndex",
                &nvml->instance);
    return symbol_bind(library, "nvmlInit_v2", &nvml->init) &&
           symbol_bind(library, "nvmlShutdown", &nvml->shutdown) &&
           symbol_bind(library, "nvmlDeviceGetCount_v2", &nvml->count) &&
           symbol_bind(library, "nvmlDeviceGetHandleByIndex_v2",
                       &nvml->device) &&
           symbol_bind(library, "nvmlDeviceGetUUID", &nvml->uuid) &&
           symbol_bind(library, "nvmlDeviceGetPciInfo_v3", &nvml->pci);
}

static void nvml_append_entry(struct nvml *nvml, void *device,
                              struct gpu_device gpu)
{
    if (nvml->uuid(device, gpu.uuid, sizeof(gpu.uuid)) != 0)
        return;
    nvml->devices =
        xrealloc(nvml->devices, (size_t)nvml->device_count + 1, sizeof(gpu));
    nvml->devices[nvml->device_count++] = gpu;
}

static bool nvml_is_in_mig_mode(const struct nvml *nvml, void *device)
{
    unsigned current = 0;
    unsigned pending = 0;

    return nvml->mig_mode && nvml->mig_mode(device, &current, &pending) == 0 &&
           current != 0;
}

static void nvml_add_device(struct nvml *nvml, void *device, int index)
{
    struct gpu_device gpu = {.vendor = VENDOR_NVIDIA,
                             .ordinal = index,
                             .opencl_ordinal = -1,
                             .is_accessible = true};
    struct nvml_pci pci;
    unsigned instances = 0;
    void *instance = NULL;

    if (nvml->pci(device, &pci) == 0)
        snprintf(gpu.pci, sizeof(gpu.pci), "%04x:%02x:%02x.0", pci.domain,
                 pci.bus & 0xff, pci.device & 0xff);
    if (nvml->instance_count && nvml->instance)
        nvml->instance_count(device, &instances);
    for (unsigned i = 0; i < instances; i++) {
        if (nvml->instance(device, i, &instance) == 0)
            nvml_append_entry(nvml, instance, gpu);
    }
    gpu.is_accessible = !nvml_is_in_mig_mode(nvml, device);
    nvml_append_entry(nvml, device, gpu);
}

int nvml_list_gpu_devices(struct gpu_device **devices)
{
    /* The library is never closed, because it may leave threads or exit
     * handlers behind. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    struct nvml nvml = {0};
    unsigned count = 0;
    void *device = NULL;

    if (library && nvml_bind(&nvml, library) && nvml.init() == 0) {
        nvml.count(&count);
        for (unsigned i = 0; i < count; i++) {
            if (nvml.device(i, &device) == 0)
                nvml_add_device(&nvml, device, (int)i);
        }
        nvml.shutdown();
    }
    *devices = nvml.devices;
    return nvml.device_count;
}
