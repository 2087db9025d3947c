/* Gives Slurm's variables the values that they would have if srun had started
 * the ranks, and not their launchers.  Intel MPI, JAX, PyTorch Lightning and
 * many programs read them.
 *
 * These are operations of struct batch_ops.  env/srun_env.c also uses
 * slurm_env_set_rank(), for a script's srun outside Slurm. */
#ifndef PCL_BATCH_SLURM_ENV_H
#define PCL_BATCH_SLURM_ENV_H

#include "batch/batch_ops.h"

/* Describe WORLD in ENV, for a job whose slots are Slurm's nodes. */
void slurm_env_set_node_world(struct strv *env,
                              const struct batch_world *world);

/* Describe WORLD in ENV, for a job whose slots are the tasks of the user's
 * srun. */
void slurm_env_set_task_world(struct strv *env,
                              const struct batch_world *world);

void slurm_env_set_rank(struct strv *env, const struct batch_rank *rank);

/* Remove from ENV the variables that only srun sets, and not sbatch. */
void slurm_env_unset_step(struct strv *env);

#endif
