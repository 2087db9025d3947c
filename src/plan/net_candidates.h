/* Which networks might carry the job?  A route is one address on each host.
 * Pure.  A host here is a network namespace. */
#ifndef PCL_PLAN_NET_CANDIDATES_H
#define PCL_PLAN_NET_CANDIDATES_H

#include "host/address.h"

enum { NET_CANDIDATES_MAX = 8 };

/* Read-only. */
struct net_candidates {
    const struct address *
        *addresses[NET_CANDIDATES_MAX]; /* each by host; borrowed */
    int count;
};

/* The best first.  An address that two HOSTS claim is in none, nor a secondary
 * one, since MPI is given the interface and takes its first; a bridge's only if
 * the batch system uses it or the host has nothing else.  So there may be no
 * route. */
struct net_candidates net_candidates_find(const struct addresses *const *hosts,
                                          int count);
void net_candidates_release(struct net_candidates *candidates);

#endif
