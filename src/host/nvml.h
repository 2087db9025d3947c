/* Lists NVIDIA GPUs through NVML, NVIDIA's management library.  The library is
 * loaded on demand, so hosts without it can run the launcher. */
#ifndef PCL_HOST_NVML_H
#define PCL_HOST_NVML_H

#include "host/hardware.h"

/* Set *DEVICES to the GPUs that this process may open, and return their number,
 * which is 0 without the library or its driver.  The caller frees *DEVICES.
 *
 * A GPU in MIG mode is marked as not accessible, because CUDA can use only its
 * instances.  Each instance gets an entry of its own, with the GPU's PCI
 * address and ordinal. */
int nvml_list_gpu_devices(struct gpu_device **devices);

#endif
