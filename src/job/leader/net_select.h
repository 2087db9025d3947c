/* The lead's choice of one network for the job.  Each host calls the next on
 * every route, and the best that all got through on is taken. */
#ifndef PCL_JOB_LEADER_NET_SELECT_H
#define PCL_JOB_LEADER_NET_SELECT_H

#include "job/agent/discovery.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/locality.h"

struct routing;

/* Borrows its arguments, which are by slot. */
struct routing *routing_create(struct mesh *mesh,
                               const struct locality *locality,
                               const struct inventory *inventories,
                               const struct discovery_reply *replies);
void routing_destroy(struct routing *routing);

/* Send every slot a SOUND, if there is a route between hosts.  Returns whether.
 */
bool routing_sound(struct routing *routing);

/* Take in SLOT's SOUNDED. */
void routing_add(struct routing *routing, int slot, struct reader *reader);

bool routing_spans_hosts(const struct routing *routing);

/* SLOT's address on the chosen route, or NULL if there is no route. */
const struct address *routing_address_of(const struct routing *routing,
                                         int slot);

void routing_judge(const struct routing *routing, struct findings *findings);

#endif
