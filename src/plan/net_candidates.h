/* Lists the IP networks that could carry the job's TCP traffic.  A candidate
 * network is one address on each host, where "host" means a network namespace.
 * These functions do no I/O; the caller tests the candidates. */
#ifndef PCL_PLAN_NET_CANDIDATES_H
#define PCL_PLAN_NET_CANDIDATES_H

#include "host/address.h"

enum { NET_CANDIDATES_MAX = 8 };

/* The list is read-only for callers. */
struct net_candidates {
    /* Indexed by candidate, then by host.  The addresses are borrowed. */
    const struct address **addresses[NET_CANDIDATES_MAX];
    int count;
};

/* Return the candidates, best first, which the caller releases.  There may be
 * none, because some addresses are never used: one that two HOSTS have, and a
 * secondary one, since MPI is given the interface and takes its first address.
 * A bridge's address is used only if the batch system uses it or the host has
 * no other. */
struct net_candidates net_candidates_find(const struct addresses *const *hosts,
                                          int count);
void net_candidates_release(struct net_candidates *candidates);

#endif
