/* Reads this host's RDMA ports from sysfs and /dev.  Private to rdma.c. */
#ifndef PCL_HOST_RDMA_SYSFS_H
#define PCL_HOST_RDMA_SYSFS_H

#include "host/rdma.h"

/* Add to RDMA every port that could carry data. */
void rdma_sysfs_add_ports(struct rdma *rdma);

#endif
