/* The job's allocation: all of its slots, their resources and their network.
 * The leader finds it once, through JOIN, DISCOVER and NET_TEST, and it
 * outlives every world (every MPI_COMM_WORLD) that is planned on it. */
#ifndef PCL_JOB_LEADER_ALLOCATION_H
#define PCL_JOB_LEADER_ALLOCATION_H

#include "job/leader/net_select.h"
#include "job/proto/protocol.h"
#include "plan/locality.h"
#include "plan/placement.h"

/* Read-only outside allocation.c.  The arrays are indexed by slot. */
struct allocation {
    struct mesh *mesh;
    /* What the slots get.  Its options and the inventories' strings are
     * borrowed. */
    struct job_spec spec;
    struct ns_ids *namespaces;
    struct island_dirs *island_dirs;
    struct locality *locality;
    bool has_net_test;
    struct addresses_msg *addresses;
    struct discovery_reply *replies;
    const struct rdma **rdma;     /* in the replies */
    struct placement_slot *slots; /* likewise */
    struct net_select *net_select;
    /* The fabric, once it has been chosen. */
    struct net_config net_config;
    enum ucx_shm_limit *ucx_shm_limits;
};

/* The result borrows the arguments. */
struct allocation *allocation_create(struct mesh *mesh,
                                     const struct job_options *options);
void allocation_destroy(struct allocation *allocation);

/* Take the namespaces and the directories out of SLOT's JOIN. */
void allocation_add_slot(struct allocation *allocation, int slot,
                         struct join_msg *join);

/* Send each slot its DISCOVER, once all have joined.  INVENTORIES are borrowed,
 * and WORLD has the command line's options. */
void allocation_discover(struct allocation *allocation,
                         const struct inventory *inventories,
                         const struct world_options *world);

/* Handle an ADDRESSES or a RESOURCES MESSAGE.  Return 0, or -1 if it is
 * malformed or unexpected. */
int allocation_add_addresses(struct allocation *allocation,
                             const struct message *message);
int allocation_add_resources(struct allocation *allocation,
                             const struct message *message);

/* Find the candidate networks, once any ADDRESSES have come.  If HAS_NET_TEST,
 * send each slot its NET_TEST. */
void allocation_test_network(struct allocation *allocation);

/* Choose the network, and send every slot the ALLOCATION. */
void allocation_complete(struct allocation *allocation);

/* Choose the fabric for the hosts that PLAN uses, unless one has been chosen.
 * Later worlds keep it, so that they can connect to the earlier ones. */
void allocation_choose_fabric(struct allocation *allocation,
                              const struct plan *plan);

/* Return SLOT's network and fabric. */
struct net_config allocation_net_config(const struct allocation *allocation,
                                        int slot);

/* Add the findings about the fabric, the network and shared memory, for a world
 * with this PLAN and RDMA_USE. */
void allocation_check(const struct allocation *allocation,
                      const struct plan *plan, enum rdma_use rdma_use,
                      struct findings *findings);

/* Append a sentence for each GPU problem that affects PLACEMENT. */
void allocation_warn(const struct allocation *allocation,
                     const struct placement *placement, struct strv *warnings);

#endif
