/* The environment variables with which PyTorch's processes, and torchrun, find
 * each other. */
#ifndef PCL_ENV_TORCH_H
#define PCL_ENV_TORCH_H

#include "base/strv.h"
#include "plan/net_config.h"
#include "plan/plan.h"

/* What PyTorch treats as a node.  LOCAL_RANK selects a GPU, so a node must be a
 * group of ranks that see the same GPUs. */
enum torch_node { TORCH_NODE_IS_SLOT, TORCH_NODE_IS_HOST };

/* Set the variables for RANK in ENV.  A MASTER_ADDR or MASTER_PORT that is
 * already in ENV is kept. */
void torch_set_variables(struct strv *env, const struct plan *plan, int rank,
                         const struct net_config *net_config,
                         enum torch_node node);

#endif
