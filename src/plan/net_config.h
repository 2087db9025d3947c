/* What the lead has decided about one slot's traffic. */
#ifndef PCL_PLAN_NET_CONFIG_H
#define PCL_PLAN_NET_CONFIG_H

#include "host/address.h"
#include "plan/ucx_shm.h"

enum fabric { FABRIC_AUTO, FABRIC_UCX, FABRIC_OFI, FABRIC_TCP };

/* How sure is it that a slot's ranks would use RDMA, given the chance? */
enum rdma_use {
    RDMA_USE_NONE,    /* their settings rule it out */
    RDMA_USE_UNKNOWN, /* they do not seem to use MPI */
    RDMA_USE_BETWEEN_NODES,
    RDMA_USE_ALWAYS, /* their settings rule out shared memory */
};

struct net_config {
    struct addresses network; /* the one for TCP, or none to leave it to MPI */
    enum fabric fabric;       /* the user's, or TCP if RDMA cannot be had */
    bool disable_rdma;        /* some ranks have it, and must not use it */
    enum ucx_shm_limit ucx_shm_limit;
    int device_classes; /* of all hosts together; see gear.h */
    bool has_rdma;      /* every host with a rank has a usable port */
    char master_address[INET6_ADDRSTRLEN]; /* for --torch: slot 0's */
    int master_port;
};

void net_config_pack(const struct net_config *net_config, struct buf *out);
void net_config_unpack(struct net_config *net_config, struct reader *reader);

#endif
