/* The bodies of the DISCOVER and RESOURCES messages. */
#ifndef PCL_JOB_PROTO_DISCOVERY_MSG_H
#define PCL_JOB_PROTO_DISCOVERY_MSG_H

#include "host/rdma.h"
#include "job/proto/config.h"
#include "mesh/net_probe.h"
#include "plan/resources.h"
#include "task/island_dirs.h"

/* The body of a DISCOVERY message.  All of it is borrowed. */
struct discovery_request {
    const struct island_dirs
        *island_dirs; /* of the slot that might serve, or NULL */
    bool wants_hardware;
    bool wants_addresses;
    bool wants_probe_server;
    bool wants_ucx; /* asked, if there is RDMA for it to have a view on */
    const struct settings *settings;
};

/* The body of a SURVEYED message.  It owns its members. */
struct discovery_reply {
    enum shm_access shm_access;
    int device_classes;
    struct resources resources;
    struct rdma rdma;
    struct addresses addresses; /* if they were wanted */
    struct net_probe_target probe_target;
    struct hardware *hardware; /* if it was wanted */
};

void discovery_request_pack(const struct discovery_request *request,
                            struct buf *out);

void discovery_reply_pack(const struct discovery_reply *reply,
                          bool has_hardware, struct buf *out);

/* Fills in a zeroed REPLY, to be released, even if READER fails. */
void discovery_reply_unpack(struct discovery_reply *reply, bool has_hardware,
                            struct reader *reader);
void discovery_reply_release(struct discovery_reply *reply);

#endif
