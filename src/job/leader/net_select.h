/* The lead's choice of one network for the job.  Each host calls the next on
 * every route, and the best that all got through on is taken. */
#ifndef PCL_JOB_LEADER_NET_SELECT_H
#define PCL_JOB_LEADER_NET_SELECT_H

#include "job/proto/discovery_msg.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/locality.h"

struct net_select;

/* Borrows its arguments, which are by slot. */
struct net_select *net_select_create(struct mesh *mesh,
                                     const struct locality *locality,
                                     const struct inventory *inventories,
                                     const struct discovery_reply *replies);
void net_select_destroy(struct net_select *net_select);

/* Send every slot a SOUND, if there is a route between hosts.  Returns whether.
 */
bool net_select_start_test(struct net_select *net_select);

/* Take in SLOT's SOUNDED. */
void net_select_add(struct net_select *net_select, int slot,
                    struct reader *reader);

bool net_select_spans_hosts(const struct net_select *net_select);

/* SLOT's address on the chosen route, or NULL if there is no route. */
const struct address *net_select_address_of(const struct net_select *net_select,
                                            int slot);

void net_select_check(const struct net_select *net_select,
                      struct findings *findings);

#endif
