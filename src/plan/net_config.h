/* The network settings that slot 0 chooses for one slot and sends to it: the
 * TCP interface, the fabric, and the limits on UCX's transports. */
#ifndef PCL_PLAN_NET_CONFIG_H
#define PCL_PLAN_NET_CONFIG_H

#include "host/address.h"
#include "host/rdma_port.h"
#include "plan/ucx_shm.h"

enum fabric { FABRIC_AUTO, FABRIC_UCX, FABRIC_OFI, FABRIC_TCP };

/* Whether a slot's ranks would use RDMA if it were available. */
enum rdma_use {
    RDMA_USE_NONE,    /* their settings rule it out */
    RDMA_USE_UNKNOWN, /* they are not known to use UCX */
    RDMA_USE_BETWEEN_NODES,
    RDMA_USE_ALWAYS, /* their settings rule out shared memory */
};

struct net_config {
    /* The address to use for TCP, or none to leave the choice to MPI. */
    struct addresses network;
    enum fabric fabric;     /* the user's choice, or TCP if RDMA is disabled */
    bool disable_rdma;      /* some ranks have RDMA, but must not use it */
    bool has_mixed_drivers; /* Open MPI would choose UCX on only some hosts */
    enum ucx_shm_limit ucx_shm_limit;
    int device_classes; /* of all hosts together; see host/devices.h */
    bool has_rdma;      /* the hosts with ranks have a fabric in common */
    /* The fastest such fabric, or none if the job does not use RDMA. */
    enum rdma_transport transport;
    char master_address[INET6_ADDRSTRLEN]; /* for --torch: slot 0's */
    int master_port;
};

void net_config_pack(const struct net_config *net_config, struct buf *out);
void net_config_unpack(struct net_config *net_config, struct reader *reader);

#endif
