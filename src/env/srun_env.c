#include "env/srun_env.h"

#include "batch/slurm_env.h"

void srun_env_apply(const struct slot *slot, const struct plan *plan, int rank,
                    struct strv *env)
{
    int node_count = 0;

    if (slot->batch->set_rank_variables)
        return;
    for (int i = 0; i < plan->slot_count; i++) {
        if (i == slot->index)
            strv_setenv_int(env, "SLURM_NODEID", node_count);
        node_count += plan->slots[i].rank_count > 0;
    }
    strv_setenv_int(env, "SLURM_NNODES", node_count);
    strv_setenv_int(env, "SLURM_CPUS_PER_TASK",
                    plan->slots[slot->index].cpus_per_rank);
    slurm_env_set_rank(env,
                       &(struct batch_rank){
                           .rank = rank,
                           .size = plan->rank_count,
                           .local_rank = plan->ranks[rank].local_rank,
                           .local_size = plan->slots[slot->index].rank_count});
}
