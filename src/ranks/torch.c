#include "ranks/torch.h"

#include <stdlib.h>
#include <string.h>

/* A slot is its node, since a local rank picks one of the slot's GPUs. */
static int slot_count_before(const struct plan *plan, int rank)
{
    int count = 0;

    for (int i = 0; i < plan->slot_count; i++)
        count +=
            plan->slots[i].rank_count > 0 && plan->slots[i].ranks[0] < rank;
    return count;
}

/* torchrun reads its options from these; each rank is then one of its nodes. */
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
                         const struct wiring *wiring)
{
    const struct plan_slot *slot = plan_slot_of(plan, rank);
    int node = slot_count_before(plan, slot->ranks[0]);

    if (!strv_getenv(env, "MASTER_ADDR"))
        strv_setenv(env, "MASTER_ADDR", wiring->master_address);
    if (!strv_getenv(env, "MASTER_PORT"))
        strv_setenv_int(env, "MASTER_PORT", wiring->master_port);
    strv_setenv_int(env, "RANK", rank);
    strv_setenv_int(env, "WORLD_SIZE", plan->rank_count);
    strv_setenv_int(env, "LOCAL_RANK", plan->ranks[rank].local_rank);
    strv_setenv_int(env, "LOCAL_WORLD_SIZE", slot->rank_count);
    strv_setenv_int(env, "GROUP_RANK", node);
    strv_setenv_int(env, "NODE_RANK", node);
    torch_set_options(env, plan, rank);
}
