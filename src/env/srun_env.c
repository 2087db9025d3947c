#include "env/srun_env.h"

#include "batch/slurm_env.h"

void srun_env_apply(const struct slot *slot, const struct plan *plan, int rank,
                    struct strv *env)
{
    int node = 0;

    if (slot->batch->set_rank_variables)
        return;
    for (int i = 0; i < slot->index; i++)
        node += plan->slots[i].rank_count > 0;
    strv_setenv_int(env, "SLURM_NODEID", node);
    slurm_env_set_rank(env,
                       &(struct batch_rank){
                           .rank = rank,
                           .size = plan->rank_count,
                           .local_rank = plan->ranks[rank].local_rank,
                           .local_size = plan->slots[slot->index].rank_count});
}
