/* Chooses one IP network for the job's TCP traffic.  Each host connects to the
 * next host on every candidate network, and the leader takes the first
 * candidate of those on which the most hosts succeeded. */
#ifndef PCL_JOB_LEADER_NET_SELECT_H
#define PCL_JOB_LEADER_NET_SELECT_H

#include "job/proto/protocol.h"
#include "mesh/mesh.h"
#include "plan/findings.h"
#include "plan/locality.h"

struct net_select;

/* The result borrows the arguments.  The arrays are indexed by slot. */
struct net_select *net_select_create(struct mesh *mesh,
                                     const struct locality *locality,
                                     const struct inventory *inventories,
                                     const struct addresses_msg *replies);
void net_select_destroy(struct net_select *selector);

/* Send every slot a NET_TEST, which is empty if it has nothing to test. */
void net_select_start_test(struct net_select *selector);

/* Note which addresses of its NET_TEST the slot SLOT has REACHED. */
void net_select_add(struct net_select *selector, int slot, unsigned reached);

bool net_select_spans_hosts(const struct net_select *selector);

/* Return SLOT's address on the chosen network, or NULL if there is no
 * candidate.  The result is borrowed. */
const struct address *net_select_address_of(const struct net_select *selector,
                                            int slot);

/* Add each host's test result to FINDINGS, if there are several hosts. */
void net_select_check(const struct net_select *selector,
                      struct findings *findings);

#endif
