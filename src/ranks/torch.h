/* The variables by which PyTorch's processes, and torchrun, find each other. */
#ifndef PCL_RANKS_TORCH_H
#define PCL_RANKS_TORCH_H

#include "base/strv.h"
#include "plan/plan.h"
#include "plan/wiring.h"

/* Set them in ENV for RANK.  A master that it names already stays. */
void torch_set_variables(struct strv *env, const struct plan *plan, int rank,
                         const struct wiring *wiring);

#endif
