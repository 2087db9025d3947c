/* Slurm's commands, as the front process uses them.  Private to src/batch. */
#ifndef PCL_BATCH_SLURM_SRUN_H
#define PCL_BATCH_SLURM_SRUN_H

#include <sys/types.h>

#include "base/error.h"

/* The caller closes the descriptors, and reaps it. */
struct srun {
    pid_t pid;
    int input; /* non-blocking */
    int output;
};

/* Start this program with ARGUMENTS, once on each of the job's nodes, with all
 * that the job has there.  0, or -1 with ERROR set. */
int srun_start(struct srun *srun, int node_count, char *const *arguments,
               struct error *error);

/* Signal the launchers of that STEP.  0, or -1. */
int srun_signal(const char *step, int signo);

#endif
