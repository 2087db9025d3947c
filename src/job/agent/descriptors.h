/* Counts the file descriptors that a world needs in one slot. */
#ifndef PCL_JOB_AGENT_DESCRIPTORS_H
#define PCL_JOB_AGENT_DESCRIPTORS_H

#include "plan/plan.h"

/* Check that there are enough file descriptors for SLOT's part of PLAN.  Return
 * 0, or -1 with ERROR set. */
int descriptors_check(const struct plan *plan, int slot, struct error *error);

#endif
