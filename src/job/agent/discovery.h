/* Discovers a slot's resources, between joining the job and receiving the plan:
 * its CPUs, GPUs and RDMA devices, and whether it can share memory with an
 * earlier slot.  A host's first slot also reports the hardware and tests the
 * networks.  leader/planner.h sends the requests and collects the replies. */
#ifndef PCL_JOB_AGENT_DISCOVERY_H
#define PCL_JOB_AGENT_DISCOVERY_H

#include <hwloc.h>

#include "batch/slot.h"
#include "job/proto/discovery_msg.h"
#include "mesh/mesh.h"

struct discovery;

/* The result borrows the arguments. */
struct discovery *discovery_create(struct event_base *loop, struct mesh *mesh,
                                   const struct slot *slot);
void discovery_destroy(struct discovery *discovery);

/* Unpack the DISCOVER message.  Return 0, or -1 if it is malformed or a
 * repeat. */
int discovery_read(struct discovery *discovery, struct reader *request);

/* Inspect the slot and send RESOURCES to the leader, at once or when the UCX
 * probe ends.  Return 0, or -1 with ERROR set. */
int discovery_run(struct discovery *discovery, struct error *error);

/* Start the test that a NET_TEST message requests; NET_RESULT is sent when it
 * ends.  Return 0, or -1 if the message is malformed or a repeat. */
int discovery_test_network(struct discovery *discovery, struct reader *request);

/* Stop the UCX and network probes, when the PLAN arrives or the job ends. */
void discovery_close(struct discovery *discovery);

/* Return what discovery_run() found.  The results are borrowed. */
const struct rdma *discovery_rdma(const struct discovery *discovery);
const struct gpus *discovery_gpus(const struct discovery *discovery);

/* Return the directories that DISCOVER named: those of the slot whose PMIx
 * server this slot might use.  The result is borrowed. */
const struct island_dirs *
discovery_island_dirs(const struct discovery *discovery);

/* Return the host's topology, loading it if discovery has not.  The caller owns
 * the result.  Return NULL with ERROR set on failure. */
hwloc_topology_t discovery_take_topology(struct discovery *discovery,
                                         struct error *error);

#endif
