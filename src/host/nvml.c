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

/* Each call returns 0 on success. */
struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *uuid, unsigned size);
    int (*pci)(void *device, struct nvml_pci *pci);
    /* Older drivers lack these. */
    int (*instance_count)(void *device, unsigned *count);
    int (*instance)(void *device, unsigned index, void **instance);

    struct gpu_device *gpu_devices;
    int gpu_device_count;
};

static bool symbol_bind(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);

    memcpy(function, &address, sizeof(address));
    return address != NULL;
}

static bool nvml_bind(struct nvml *nvml, void *library)
{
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

static void nvml_add_gpu_device(struct nvml *nvml, void *device,
                                struct gpu_device gpu_device)
{
    if (nvml->uuid(device, gpu_device.uuid, sizeof(gpu_device.uuid)) != 0)
        return;
    nvml->gpu_devices =
        xrealloc(nvml->gpu_devices, (size_t)nvml->gpu_device_count + 1,
                 sizeof(gpu_device));
    nvml->gpu_devices[nvml->gpu_device_count++] = gpu_device;
}

static void nvml_add_device(struct nvml *nvml, void *device, int index)
{
    struct gpu_device gpu_device = {.vendor = VENDOR_NVIDIA,
                                    .ordinal = index,
                                    .opencl_ordinal = -1,
                                    .is_accessible = true};
    struct nvml_pci pci;
    unsigned instances = 0;
    void *instance = NULL;
    int before = nvml->gpu_device_count;

    if (nvml->pci(device, &pci) == 0)
        snprintf(gpu_device.pci, sizeof(gpu_device.pci), "%04x:%02x:%02x.0",
                 pci.domain, pci.bus & 0xff, pci.device & 0xff);
    if (nvml->instance_count && nvml->instance)
        nvml->instance_count(device, &instances);
    for (unsigned i = 0; i < instances; i++) {
        if (nvml->instance(device, i, &instance) == 0)
            nvml_add_gpu_device(nvml, instance, gpu_device);
    }
    gpu_device.is_accessible = nvml->gpu_device_count == before;
    nvml_add_gpu_device(nvml, device, gpu_device);
}

int nvml_list_gpu_devices(struct gpu_device **gpu_devices)
{
    /* Never closed: it may have left threads or exit handlers behind. */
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
    *gpu_devices = nvml.gpu_devices;
    return nvml.gpu_device_count;
}
