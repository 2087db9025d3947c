/* Lists AMD GPUs through the sysfs files of KFD, the compute part of the amdgpu
 * driver.  ROCr, the runtime below HIP, finds its devices in the same files. */
#ifndef PCL_HOST_KFD_H
#define PCL_HOST_KFD_H

#include "host/hardware.h"

/* Set *DEVICES to the GPUs that this process may open, with the ordinals that
 * ROCR_VISIBLE_DEVICES uses, and return their number.  Each partition of a GPU
 * gets an entry of its own, with the GPU's PCI address.  The caller frees
 * *DEVICES. */
int kfd_list_gpu_devices(struct gpu_device **devices);

#endif
