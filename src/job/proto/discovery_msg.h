/* The wire format of discovery, the start-up phase in which the leader (in slot
 * 0) asks each slot for its CPUs, GPUs and networks. */
#ifndef PCL_JOB_PROTO_DISCOVERY_MSG_H
#define PCL_JOB_PROTO_DISCOVERY_MSG_H

#include "host/rdma.h"
#include "job/proto/config.h"
#include "mesh/net_probe.h"
#include "plan/resources.h"
#include "task/island_dirs.h"

/* The body of a DISCOVER message.  All pointers are borrowed. */
struct discovery_request {
    /* The directories of the slot whose PMIx server this slot might use, to
     * test whether the two can share memory; or NULL. */
    const struct island_dirs *island_dirs;
    bool wants_hardware;
    bool wants_addresses;
    bool wants_probe_server;
    bool wants_ucx; /* probe UCX, if the host has RDMA devices for it */
    const struct settings *settings;
};

/* The body of a RESOURCES message.  The struct owns its members. */
struct discovery_reply {
    enum shm_access shm_access;
    int device_classes;
    struct resources resources;
    struct rdma rdma;
    struct addresses addresses; /* empty unless requested */
    struct net_probe_target probe_target;
    struct hardware *hardware; /* NULL unless requested */
};

void discovery_request_pack(const struct discovery_request *request,
                            struct buf *out);

void discovery_reply_pack(const struct discovery_reply *reply,
                          bool has_hardware, struct buf *out);

/* Fill in REPLY, which must be zeroed.  The caller releases it even if READER
 * fails. */
void discovery_reply_unpack(struct discovery_reply *reply, bool has_hardware,
                            struct reader *reader);
void discovery_reply_release(struct discovery_reply *reply);

#endif
