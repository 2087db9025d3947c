/* A slot's look at its host, between joining and the plan: whether it can share
 * memory with an earlier slot, what it holds, whether it has RDMA, and in a
 * host's first slot, the hardware and the networks.  canvass.h is the lead's
 * side. */
#ifndef PCL_JOB_AGENT_DISCOVERY_H
#define PCL_JOB_AGENT_DISCOVERY_H

#include <hwloc.h>

#include "batch/slot.h"
#include "job/proto/discovery_msg.h"
#include "mesh/mesh.h"

struct discovery;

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
