/* This host's verbs devices and our right to use them, as the kernel tells. */
#ifndef PCL_HOST_RDMA_H
#define PCL_HOST_RDMA_H

#include "base/strv.h"

enum { MEMLOCK_UNLIMITED = INT32_MAX };

/* Each has less in the way than the one before. */
enum rdma_state {
    RDMA_ABSENT,
    RDMA_DOWN,             /* no port is active */
    RDMA_FORBIDDEN,        /* we may not open a device that has one */
    RDMA_NO_UCX_TRANSPORT, /* we may, and UCX has found no use for any */
    RDMA_USABLE,
};

/* It owns its members. */
struct rdma {
    enum rdma_state state;
    int memlock_kib;            /* how much we may register */
    bool has_forbidden_port;    /* an active port's device cannot be opened */
    struct strv ports;          /* "mlx5_0:1": those that we can use */
    struct strv unusable_ports; /* "mlx5_1:1 is down" */
};

/* Never RDMA_NO_UCX_TRANSPORT; see ucx_probe.h. */
struct rdma rdma_inspect(void);
void rdma_release(struct rdma *rdma);

/* Such a host counts as having no verbs device: MPI has a fabric either way. */
bool rdma_host_has_slingshot(void);

/* Is there a port of a kind that UCX is the way to?  Omni-Path, EFA and usNIC
 * are libfabric's. */
bool rdma_is_for_ucx(const struct rdma *rdma);

/* Is the limit too low for MPI to start over RDMA? */
bool rdma_lacks_memlock(const struct rdma *rdma);

/* "64 KiB" or "unlimited".  The caller frees it. */
char *rdma_name_memlock(const struct rdma *rdma);

void rdma_pack(const struct rdma *rdma, struct buf *out);

/* Fills in zeroed RDMA, to be released, even if READER fails. */
void rdma_unpack(struct rdma *rdma, struct reader *reader);

#endif
