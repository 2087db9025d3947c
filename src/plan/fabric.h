/* Can the job have RDMA, and what must the user be told if not?  Pure. */
#ifndef PCL_PLAN_FABRIC_H
#define PCL_PLAN_FABRIC_H

#include "host/rdma.h"
#include "plan/findings.h"
#include "plan/net_config.h"
#include "plan/plan.h"

/* All of it is borrowed. */
struct fabric_input {
    const struct plan *plan;
    const struct rdma *const *rdma; /* by slot */
    enum fabric asked;
    bool ignore_memlock;
};

/* All of a slot's wiring that is the same for every slot. */
struct net_config fabric_choose(const struct fabric_input *facts);

/* Add the memlock and fabric findings, for ranks with that RDMA_USE. */
void fabric_check(const struct fabric_input *facts, enum rdma_use rdma_use,
                  struct findings *findings);

#endif
