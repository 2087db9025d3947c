#include "env/torch.h"

#include <stdlib.h>
#include <string.h>

/* Return the first slot that has ranks on the same node as SLOT. */
static const struct plan_slot *node_first_slot(const struct plan *plan,
                                               const struct plan_slot *slot,
                                               enum torch_node node)
{
    const struct plan_slot *first = plan->slots;

    if (node == TORCH_NODE_IS_SLOT)
        return slot;
    while (first->rank_count == 0 ||
           strcmp(first->inventory->host, slot->inventory->host) != 0)
        first++;
    return first;
}

static int node_count_before(const struct plan *plan, int rank,
                             enum torch_node node)
{
    int count = 0;

    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];

        count += slot->rank_count > 0 && slot->ranks[0] < rank &&
                 (node == TORCH_NODE_IS_SLOT || slot->first_host_rank == 0);
    }
    return count;
}

/* torchrun reads its options from the PET_ variables.  If the program is
 * torchrun, each rank becomes one of its nodes. */
static void torch_set_options(struct strv *env, const struct plan *plan,
                              int rank)
{
    const char *master = strv_getenv(env, "MASTER_ADDR");
    char *host = xasprintf(strchr(master, ':') ? "[%s]" : "%s", master);

    strv_setenv(env, "PET_MASTER_ADDR", host);
    free(host);
    strv_setenv(env, "PET_MASTER_PORT", strv_getenv(env, "MASTER_PORT"));
    strv_setenv_int(env, "PET_NNODES", plan->rank_count);
    strv_setenv_int(env, "PET_NODE_RANK", rank);
}

void torch_set_variables(struct strv *env, const struct plan *plan, int rank,
                         const struct net_config *net_config,
                         enum torch_node node)
{
    const struct plan_slot *slot = plan_slot_of(plan, rank);
    bool is_host = node == TORCH_NODE_IS_HOST;
    int node_rank = node_count_before(
        plan, node_first_slot(plan, slot, node)->ranks[0], node);

    if (!strv_getenv(env, "MASTER_ADDR"))
        strv_setenv(env, "MASTER_ADDR", net_config->master_address);
    if (!strv_getenv(env, "MASTER_PORT"))
        strv_setenv_int(env, "MASTER_PORT", net_config->master_port);
    strv_setenv_int(env, "RANK", rank);
    strv_setenv_int(env, "WORLD_SIZE", plan->rank_count);
    strv_setenv_int(env, "LOCAL_RANK",
                    plan->ranks[rank].local_rank +
                        (is_host ? slot->first_host_rank : 0));
    strv_setenv_int(env, "LOCAL_WORLD_SIZE",
                    is_host ? plan->hosts[slot->host].rank_count
                            : slot->rank_count);
    strv_setenv_int(env, "GROUP_RANK", node_rank);
    strv_setenv_int(env, "NODE_RANK", node_rank);
    torch_set_options(env, plan, rank);
}
