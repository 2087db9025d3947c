/* NVIDIA's management library, loaded only when it is asked for. */
#ifndef PCL_HOST_NVML_H
#define PCL_HOST_NVML_H

#include "host/hardware.h"

/* Set *GPU_DEVICES, which the caller frees, to the GPUs that this process may
 * open, and return how many: none without the library or its driver.  A GPU
 * that is split is not accessible itself, and has a card more for each MIG
 * instance, with its address and ordinal. */
int nvml_list_gpu_devices(struct gpu_device **gpu_devices);

#endif
