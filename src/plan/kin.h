/* Which slots are on one host, and which of those might share memory?  A pure
 * function of what they say of themselves; a probe then proves it or not. */
#ifndef PCL_PLAN_KIN_H
#define PCL_PLAN_KIN_H

#include "host/identity.h"
#include "plan/plan.h"

/* Which of UCX's transports would pick a peer that they cannot reach. */
enum hazard {
    HAZARD_NONE,
    HAZARD_SYSV,          /* another PID namespace */
    HAZARD_SHARED_MEMORY, /* a process that we may not look into */
};

/* For one slot, the first slot that has the same... */
struct kin {
    int kernel;
    int host;   /* kernel and name */
    int server; /* host and identity */
};

/* One for each of COUNT slots; the caller frees them. */
struct kin *kin_create(const struct inventory *inventories,
                       const struct identity *identities, int count);

/* One for each slot; the caller frees them.  In PLAN, a slot that has no reach
 * and another server than itself has failed the probe. */
enum hazard *kin_find_hazards(const struct kin *kin,
                              const struct identity *identities,
                              const struct plan *plan);

/* If a host's ranks are in several islands: which, why, and what that costs.
 * Otherwise NULL.  The caller frees it. */
char *kin_describe_split(const struct kin *kin,
                         const struct identity *identities,
                         const struct plan *plan);

#endif
