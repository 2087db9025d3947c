/* Can the job have RDMA, and what must the user be told if not?  Pure. */
#ifndef PCL_PLAN_FABRIC_H
#define PCL_PLAN_FABRIC_H

#include "host/rdma.h"
#include "plan/findings.h"
#include "plan/net_config.h"
#include "plan/plan.h"

/* All of it is borrowed. */
struct fabric_case {
    const struct plan *plan;
    const struct rdma *const *rdma; /* by slot */
    enum fabric asked;
    bool ignore_memlock;
};

/* All of a slot's wiring that is the same for every slot. */
struct wiring fabric_choose(const struct fabric_case *facts);

/* Add the memlock and fabric findings, for ranks with that APPETITE. */
void fabric_judge(const struct fabric_case *facts, enum appetite appetite,
                  struct findings *findings);

#endif
