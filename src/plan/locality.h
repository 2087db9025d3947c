/* Groups slots by kernel, host and namespaces, to find those that might share
 * memory and so form an island (one node, as MPI sees it).  The grouping uses
 * only the ids that the slots report; a later probe confirms the access.  These
 * functions do no I/O. */
#ifndef PCL_PLAN_LOCALITY_H
#define PCL_PLAN_LOCALITY_H

#include "host/namespaces.h"
#include "plan/findings.h"
#include "plan/plan.h"
#include "plan/ucx_shm.h"

/* Each field is the lowest slot that has the given properties in common with
 * this one. */
struct locality {
    int kernel;  /* boot id */
    int network; /* kernel and network namespace */
    int host;    /* kernel and host name */
    /* Host, user and all namespaces, which makes that slot the candidate to run
     * this slot's PMIx server.  If the probe would be meaningless for either
     * slot, this is the slot itself. */
    int server;
};

/* Return an array with the locality of each of COUNT slots.  The caller frees
 * the result. */
struct locality *locality_create(const struct inventory *inventories,
                                 const struct ns_ids *namespaces, int count);

/* Return an array with the UCX shared-memory limit of each slot.  The caller
 * frees the result.  A slot of PLAN has failed the probe if its inventory has
 * SHM_ACCESS_NONE and names another slot as its server. */
enum ucx_shm_limit *
locality_find_ucx_shm_limits(const struct locality *locality,
                             const struct ns_ids *namespaces,
                             const struct plan *plan);

/* Add a finding for each host that has ranks.  It is a warning, with the cause,
 * if the ranks form several islands, unless the user asked for that with
 * SEPARATE_SLOTS. */
void locality_check(const struct locality *locality,
                    const struct ns_ids *namespaces, const struct plan *plan,
                    bool separate_slots, struct findings *findings);

#endif
