/* What the lead has decided about one slot's traffic. */
#ifndef PCL_PLAN_NET_CONFIG_H
#define PCL_PLAN_NET_CONFIG_H

#include "host/address.h"
#include "plan/ucx_shm.h"

enum fabric { FABRIC_AUTO, FABRIC_UCX, FABRIC_OFI, FABRIC_TCP };

/* How sure is it that a slot's ranks would use RDMA, given the chance? */
enum appetite {
    APPETITE_NONE,    /* their settings rule it out */
    APPETITE_UNKNOWN, /* they do not seem to use MPI */
    APPETITE_BETWEEN_NODES,
    APPETITE_ALWAYS, /* their settings rule out shared memory */
};

struct wiring {
    struct addresses network; /* the one for TCP, or none to leave it to MPI */
    enum fabric fabric;       /* the user's, or TCP if RDMA cannot be had */
    bool shuns_rdma;          /* some ranks have it, and must not use it */
    enum hazard hazard;
    int device_classes; /* of all hosts together; see gear.h */
    bool has_rdma;      /* every host with a rank has a usable port */
    char master_address[INET6_ADDRSTRLEN]; /* for --torch: slot 0's */
    int master_port;
};

void wiring_pack(const struct wiring *wiring, struct buf *out);
void wiring_unpack(struct wiring *wiring, struct reader *reader);

#endif
