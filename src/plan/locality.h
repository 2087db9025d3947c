/* Which slots are on one host, and which of those might share memory?  A pure
 * function of what they say of themselves; a probe then proves it or not. */
#ifndef PCL_PLAN_LOCALITY_H
#define PCL_PLAN_LOCALITY_H

#include "host/namespaces.h"
#include "plan/findings.h"
#include "plan/plan.h"
#include "plan/ucx_shm.h"

/* For one slot, the first slot that has the same... */
struct locality {
    int kernel;
    int network; /* kernel and network namespace */
    int host;    /* kernel and name */
    int server;  /* host and identity */
};

/* One for each of COUNT slots; the caller frees them. */
struct locality *locality_create(const struct inventory *inventories,
                                 const struct ns_ids *namespaces, int count);

/* One for each slot; the caller frees them.  In PLAN, a slot that has no reach
 * and another server than itself has failed the probe. */
enum ucx_shm_limit *
locality_find_ucx_shm_limits(const struct locality *locality,
                             const struct ns_ids *namespaces,
                             const struct plan *plan);

/* Add a finding for each host: are its ranks one island and, unless that
 * IS_UNWANTED, why not? */
void locality_check(const struct locality *locality,
                    const struct ns_ids *namespaces, const struct plan *plan,
                    bool is_unwanted, struct findings *findings);

#endif
