/* The Slurm front end: the role of the user's command when it is run in a Slurm
 * allocation.  The front end runs no ranks.  It starts a launcher on each node
 * through srun, relays the rendezvous record (how to reach the first launcher,
 * slot 0) to the others, and then forwards input, output and signals. */
#ifndef PCL_BATCH_SLURM_FRONTEND_H
#define PCL_BATCH_SLURM_FRONTEND_H

/* The prefixes of slot 0's first output lines, which the front end consumes:
 * the step id, and then the notes of the rendezvous.  Those are the record, in
 * a job of several nodes, and the list of proxies, in a job that has them. */
#define FRONTEND_STEP PACKAGE_NAME " step "
#define FRONTEND_NOTE PACKAGE_NAME " record "

/* Slot 0's other lines start with a tag that the front end passes in this
 * variable, so that no output of a rank or a prolog is taken for one.  The
 * front end of release 0.1.0 passes no tag, and so gets none of these lines. */
#define FRONTEND_TAG_VARIABLE "PCL_SLURM_TAG"

/* This line precedes the step id if the job will have a list of proxies. */
#define FRONTEND_HAS_PROXIES " has proxies"

/* This line comes last, and ends with the exit status, if the job has failed
 * before all slots had joined.  The front end then ends the rest. */
#define FRONTEND_FAILED " failed "

/* How long srun waits for the other launchers after one has exited, and how
 * long slot 0 waits to get its own note back. */
enum { FRONTEND_TIMEOUT_SECONDS = 60 };

/* Run the front end, and return the job's exit status.  ARGUMENTS is this
 * process's argv without the program name. */
int frontend_run(char *const *arguments);

#endif
