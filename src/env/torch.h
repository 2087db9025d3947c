/* The variables by which PyTorch's processes, and torchrun, find each other. */
#ifndef PCL_ENV_TORCH_H
#define PCL_ENV_TORCH_H

#include "base/strv.h"
#include "plan/net_config.h"
#include "plan/plan.h"

/* A local rank picks a GPU, so a node is whatever sees one set of them. */
enum torch_node { TORCH_NODE_IS_SLOT, TORCH_NODE_IS_HOST };

/* Set them in ENV for RANK.  A master that it names already stays. */
void torch_set_variables(struct strv *env, const struct plan *plan, int rank,
                         const struct net_config *net_config,
                         enum torch_node node);

#endif
