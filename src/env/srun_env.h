/* Gives the ranks of a job script's srun command the variables that they would
 * have under Slurm, so that they can choose their work by SLURM_PROCID. */
#ifndef PCL_ENV_SRUN_ENV_H
#define PCL_ENV_SRUN_ENV_H

#include "base/strv.h"
#include "batch/slot.h"
#include "plan/plan.h"

/* Set RANK's variables in ENV, unless SLOT's batch system has done so.  Each
 * slot counts as a node.  No variable names a Slurm job or its hosts, since an
 * MPI would then look for Slurm's daemons. */
void srun_env_apply(const struct slot *slot, const struct plan *plan, int rank,
                    struct strv *env);

#endif
