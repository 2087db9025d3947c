/* A slot's look at its host, between joining and the plan: whether it can share
 * memory with an earlier slot, what it holds, whether it has RDMA, and in a
 * host's first slot, the hardware and the networks.  canvass.h is the lead's
 * side. */
#ifndef PCL_JOB_AGENT_DISCOVERY_H
#define PCL_JOB_AGENT_DISCOVERY_H

#include <hwloc.h>

#include "batch/slot.h"
#include "host/rdma.h"
#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "mesh/net_probe.h"
#include "plan/resources.h"
#include "task/island_dirs.h"

struct discovery;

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

/* Borrows its arguments. */
struct discovery *discovery_create(struct event_base *loop, struct mesh *mesh,
                                   const struct slot *slot);
void discovery_destroy(struct discovery *discovery);

/* Take in the question.  -1 if it is malformed or a repeat. */
int discovery_read(struct discovery *discovery, struct reader *request);

/* Send the lead its answer, now or later.  0, or -1 with ERROR set. */
int discovery_run(struct discovery *discovery, struct error *error);

/* Obey a SOUND, and send the SOUNDED later.  -1 if it is malformed. */
int discovery_test_network(struct discovery *discovery, struct reader *order);

/* The plan has come, or the end: stop listening, calling and asking. */
void discovery_close(struct discovery *discovery);

/* What it found.  Borrowed. */
const struct rdma *discovery_rdma(const struct discovery *discovery);
const struct gpus *discovery_gpus(const struct discovery *discovery);

/* The one in the question.  Borrowed. */
const struct island_dirs *
discovery_island_dirs(const struct discovery *discovery);

/* Hand over the host's topology, loading it only if that has not been done.
 * NULL with ERROR set on failure. */
hwloc_topology_t discovery_take_topology(struct discovery *discovery,
                                         struct error *error);

#endif
