/* The front process: what the user's command becomes in a Slurm allocation.  It
 * has no rank.  It starts a launcher on each node through srun, carries slot
 * 0's record to the others, and then passes on input, output and signals. */
#ifndef PCL_BATCH_SLURM_FRONTEND_H
#define PCL_BATCH_SLURM_FRONTEND_H

/* How slot 0's first lines begin, which are for the front: the number of its
 * step and, in a job of several nodes, the record. */
#define FRONTEND_STEP PACKAGE_NAME " step "
#define FRONTEND_RECORD PACKAGE_NAME " record "

/* For the launchers that are left, once one has exited. */
enum { FRONTEND_TIMEOUT_SECONDS = 60 };

/* ARGUMENTS are our own, without the name.  Returns the job's status. */
int frontend_run(char *const *arguments);

#endif
