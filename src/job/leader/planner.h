/* The lead's way from the slots that have joined to the plan: it has each take
 * a survey, puts the answers together, and tells each its ranks' places. */
#ifndef PCL_JOB_LEADER_PLANNER_H
#define PCL_JOB_LEADER_PLANNER_H

#include "job/proto/config.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/placement.h"

struct planner;

/* Borrows its arguments. */
struct planner *planner_create(struct mesh *mesh, const struct slot *slot,
                               const struct settings *settings);
void planner_destroy(struct planner *planner);

/* Take SLOT's identity and doorway from its JOIN, which may fail READER. */
void planner_add_join(struct planner *planner, int slot, struct reader *reader);

/* All have joined, with INVENTORIES, which are borrowed: send the SURVEYs. */
void planner_request_discovery(struct planner *planner,
                               const struct inventory *inventories);

/* Take in SLOT's one SURVEYED.  -1 if it is malformed or not awaited. */
int planner_add_resources(struct planner *planner, int slot,
                          struct reader *reader);

/* All have answered: send the SOUNDs, if there is cause to.  Returns whether.
 */
bool planner_test_network(struct planner *planner);

/* Take in a slot's SOUNDED or READY, which may fail READER. */
void planner_add_net_result(struct planner *planner, int slot,
                            struct reader *reader);
void planner_add_ready(struct planner *planner, int slot,
                       struct reader *reader);

/* That is over: make the plan, and send the BINDINGS and the PLAN.  The
 * result is borrowed; NULL with ERROR set if the request cannot be met. */
const struct placement *planner_run(struct planner *planner,
                                    struct error *error);

/* All are ready: what has been found, all told.  Borrowed. */
const struct findings *planner_check(struct planner *planner);

/* Append what else the user should know of that plan, a sentence each. */
void planner_warn(const struct planner *planner, struct strv *warnings);

#endif
