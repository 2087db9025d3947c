/* Plans the job in slot 0: asks every slot for its resources, chooses the
 * network, maps ranks to slots (the plan), computes their CPU, GPU and NIC
 * bindings, and sends the result to the slots. */
#ifndef PCL_JOB_LEADER_PLANNER_H
#define PCL_JOB_LEADER_PLANNER_H

#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/placement.h"

struct planner;

/* The result borrows the arguments. */
struct planner *planner_create(struct mesh *mesh, const struct slot *slot,
                               const struct settings *settings);
void planner_destroy(struct planner *planner);

/* Unpack SLOT's namespace ids and directories from its JOIN.  READER fails if
 * they are malformed. */
void planner_add_join(struct planner *planner, int slot, struct reader *reader);

/* Send every slot a DISCOVER, once all have joined.  INVENTORIES is indexed by
 * slot, and is borrowed. */
void planner_request_discovery(struct planner *planner,
                               const struct inventory *inventories);

/* Handle SLOT's RESOURCES.  Return 0, or -1 if the message is malformed, early
 * or a repeat. */
int planner_add_resources(struct planner *planner, int slot,
                          struct reader *reader);

/* Start the network test if one is needed, once all RESOURCES have arrived.
 * Return whether NET_TEST messages were sent. */
bool planner_test_network(struct planner *planner);

/* Handle SLOT's NET_RESULT or READY.  READER fails if it is malformed. */
void planner_add_net_result(struct planner *planner, int slot,
                            struct reader *reader);
void planner_add_ready(struct planner *planner, int slot,
                       struct reader *reader);

/* Compute the plan and send BINDINGS and PLAN, after the network test.  Return
 * the placement, which is borrowed, or NULL with ERROR set if the request
 * cannot be met. */
const struct placement *planner_run(struct planner *planner,
                                    struct error *error);

/* Return the slots' findings with the job-wide ones added.  Call this once,
 * when all slots are ready.  The result is borrowed. */
const struct findings *planner_check(struct planner *planner);

/* Append warnings about the GPUs of the plan, one message each. */
void planner_warn(const struct planner *planner, struct strv *warnings);

#endif
