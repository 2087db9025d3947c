/* Discovers a slot's resources, between joining the job and receiving the plan:
 * its CPUs, GPUs and RDMA devices, and whether it can share memory with an
 * earlier slot.  A host's first slot also reports the hardware and tests the
 * networks, both at once.  leader/allocation.h sends the requests and collects
 * the replies. */
#ifndef PCL_JOB_AGENT_DISCOVERY_H
#define PCL_JOB_AGENT_DISCOVERY_H

#include "base/worker.h"
#include "job/proto/protocol.h"

struct discovery;

/* The result borrows the arguments.  Destroy WORKER before it. */
struct discovery *discovery_create(struct event_base *loop, struct mesh *mesh,
                                   struct worker *worker,
                                   const struct slot *slot,
                                   const struct session_dir *session_dir);
void discovery_destroy(struct discovery *discovery);

/* Handle the DISCOVER MESSAGE.  Send the leader any ADDRESSES, and later
 * RESOURCES or a FAULT.
 * Return 0, or -1 if the message is malformed or a repeat. */
int discovery_start(struct discovery *discovery, const struct message *message);

/* Handle a NET_TEST MESSAGE, whose result RESOURCES awaits.  Return 0, or -1 if
 * the message is malformed or a repeat. */
int discovery_test_network(struct discovery *discovery,
                           const struct message *message);

/* Stop all probes and send nothing more, because the allocation is known or the
 * job is ending. */
void discovery_close(struct discovery *discovery);

/* Return what was found.  The results are borrowed. */
const struct rdma *discovery_rdma(const struct discovery *discovery);
const struct gpus *discovery_gpus(const struct discovery *discovery);

/* Return the directories of the slot that may serve this one.  The result is
 * borrowed. */
const struct island_dirs *
discovery_island_dirs(const struct discovery *discovery);

/* Return the host's topology, which the caller then owns, or NULL with ERROR
 * set.  This may have to load it, so call it only on the worker's thread. */
hwloc_topology_t discovery_take_topology(struct discovery *discovery,
                                         struct error *error);

#endif
