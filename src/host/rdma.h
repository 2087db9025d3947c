/* Finds, from sysfs and /dev, the state of this host's RDMA (verbs) devices and
 * whether this process may use them, including its locked-memory limit. */
#ifndef PCL_HOST_RDMA_H
#define PCL_HOST_RDMA_H

#include "base/strv.h"

enum { MEMLOCK_UNLIMITED = INT32_MAX };

/* Ordered from least to most usable.  A host has the state of its best port. */
enum rdma_state {
    RDMA_ABSENT,
    RDMA_DOWN,             /* no HCA port is active */
    RDMA_FORBIDDEN,        /* a port is active, but cannot be opened */
    RDMA_NO_UCX_TRANSPORT, /* a port opens, but UCX has no transport for it */
    RDMA_USABLE,
};

/* The structure owns its lists. */
struct rdma {
    enum rdma_state state;
    int memlock_kib;            /* limit on registered memory */
    bool has_forbidden_port;    /* an active port's device cannot be opened */
    struct strv ports;          /* usable HCA ports: "mlx5_0:1" */
    struct strv unusable_ports; /* "mlx5_1:1 is down" */
};

/* Return this host's RDMA state, which the caller releases.  The state is never
 * RDMA_NO_UCX_TRANSPORT, which only UCX can detect; see ucx_probe.h. */
struct rdma rdma_inspect(void);
void rdma_release(struct rdma *rdma);

/* Return whether this host has a Slingshot NIC.  rdma_inspect() ignores the
 * verbs devices of such a host, because MPI has a fabric without them. */
bool rdma_host_has_slingshot(void);

/* Return whether MPI would drive any usable HCA port through UCX.  Omni-Path,
 * EFA and usNIC are driven through libfabric instead. */
bool rdma_is_for_ucx(const struct rdma *rdma);

/* Return whether the locked-memory limit is too low for MPI to use RDMA. */
bool rdma_lacks_memlock(const struct rdma *rdma);

/* Return the locked-memory limit as text, such as "64 KiB" or "unlimited".  The
 * caller frees the result. */
char *rdma_format_memlock(const struct rdma *rdma);

void rdma_pack(const struct rdma *rdma, struct buf *out);

/* Unpack into RDMA, which must be zeroed.  The caller releases RDMA even if
 * READER fails. */
void rdma_unpack(struct rdma *rdma, struct reader *reader);

#endif
