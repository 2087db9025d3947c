/* Chooses the job's fabric, which is the fastest that all its hosts have, or
 * else TCP.  It also reports what prevents RDMA: missing or inactive HCAs,
 * device permissions, or a low memlock limit.  These functions do no I/O. */
#ifndef PCL_PLAN_FABRIC_H
#define PCL_PLAN_FABRIC_H

#include "host/rdma.h"
#include "plan/findings.h"
#include "plan/net_config.h"
#include "plan/plan.h"

/* The pointers are borrowed. */
struct fabric_input {
    const struct plan *plan;
    const struct rdma *const *rdma; /* by slot */
    enum fabric asked;              /* the value of --fabric */
    bool ignore_memlock;
};

/* Return a net_config with only the fields fabric, disable_rdma,
 * has_mixed_drivers, has_rdma and transport set.  They are the same for every
 * slot. */
struct net_config fabric_choose(const struct fabric_input *input);

/* Add the memlock and fabric findings of every slot that has ranks.  RDMA_USE
 * determines how serious a low memlock limit is. */
void fabric_check(const struct fabric_input *input, enum rdma_use rdma_use,
                  struct findings *findings);

#endif
