/* Runs srun and scancel for the Slurm front end, to start a launcher on each
 * node and to signal the launchers.  Private to src/batch. */
#ifndef PCL_BATCH_SLURM_SRUN_H
#define PCL_BATCH_SLURM_SRUN_H

#include <sys/types.h>

#include "base/error.h"

/* A running srun.  The caller closes the descriptors and reaps the process. */
struct srun {
    pid_t pid;
    int input;  /* pipe to srun's stdin; non-blocking */
    int output; /* pipe from srun's stdout */
};

/* Start this program with ARGUMENTS once on each of the job's nodes, with all
 * of the job's resources on that node.  Return 0, or -1 with ERROR set. */
int srun_start(struct srun *srun, int node_count, char *const *arguments,
               struct error *error);

/* Send SIGNO to the launchers of STEP.  Return 0, or -1 if scancel fails. */
int srun_signal(const char *step, int signo);

#endif
