/* A fake libnvidia-ml.so.1 with two GPUs, the first of which has two MIG
 * instances, or none if FAKE_NVML_NO_INSTANCES is set.  Their PCI addresses
 * match "bare@0.0 bare@1.0" in machine.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct device {
    const char *uuid;
    unsigned number;
};

static struct device devices[] = {{"GPU-aaaa0000-1", 0},
                                  {"GPU-bbbb0000-1", 1},
                                  {"MIG-cccc", 0},
                                  {"MIG-dddd", 0}};

int nvmlInit_v2(void)
{
    return 0;
}

int nvmlShutdown(void)
{
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 2;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
    *device = &devices[index];
    return 0;
}

int nvmlDeviceGetUUID(const struct device *device, char *uuid, unsigned size)
{
    snprintf(uuid, size, "%s", device->uuid);
    return 0;
}

/* The domain, bus and device follow 16 bytes of text. */
int nvmlDeviceGetPciInfo_v3(const struct device *device, char *info)
{
    const unsigned address[] = {device->number, 1, device->number};

    memcpy(info + 16, address, sizeof(address));
    return 0;
}

int nvmlDeviceGetMigMode(const struct device *device, unsigned *current,
                         unsigned *pending)
{
    *current = *pending = device->number == 0;
    return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct device *device, unsigned *count)
{
    *count = 7;
    return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const struct device *device,
                                        unsigned index,
                                        struct device **instance)
{
    *instance = &devices[2 + index % 2];
    if (getenv("FAKE_NVML_NO_INSTANCES"))
        return 1;
    return device->number == 0 && index < 2 ? 0 : 1;
}
