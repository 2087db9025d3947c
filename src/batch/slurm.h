/* Works out this process's role in a Slurm job, and describes its slot (its
 * share of the allocation), from Slurm's environment variables. */
#ifndef PCL_BATCH_SLURM_H
#define PCL_BATCH_SLURM_H

#include "base/strv.h"
#include "batch/slot.h"

/* The front end passes the job's tasks per node and CPUs per task to its
 * launchers in these variables, because srun overwrites Slurm's own variables
 * with the values for the step. */
#define SLURM_GRANT_TASKS "PCL_SLURM_TASKS"
#define SLURM_GRANT_CPUS "PCL_SLURM_CPUS"
#define SLURM_GRANT_GPUS "PCL_SLURM_GPUS" /* set if GPUs are per task */

enum slurm_role {
    /* There is no Slurm job, or this process is in an HTCondor slot within one,
     * or a rank has started it. */
    SLURM_NONE,
    SLURM_FRONTEND, /* must start the launchers; see slurm_frontend.h */
    SLURM_NODE,     /* a launcher that the front end started on a node */
    SLURM_TASK,     /* a launcher that is one task of the user's own srun */
};

enum slurm_role slurm_find_role(void);

/* Fill in SLOT for ROLE, which is SLURM_NODE or SLURM_TASK.  Tasks rendezvous
 * in RENDEZVOUS_PATH or, if that is NULL, in the submit directory.  Return 0,
 * or -1 with ERROR set.  Private to src/batch. */
int slurm_describe_slot(struct slot *slot, enum slurm_role role,
                        const char *rendezvous_path, struct error *error);

/* Append ARGUMENTS to ARGV for srun.  srun treats a ':' even among a program's
 * arguments as its own separator, so a word of only colons gets one more. */
void slurm_escape_arguments(struct strv *argv, char *const *arguments);

/* Undo slurm_escape_arguments() in place, if the role is SLURM_NODE. */
void slurm_restore_arguments(char **arguments);

/* Return whether the user requested GPUs per task. */
bool slurm_tasks_own_gpus(void);

/* Return whether PID is slurmstepd, which runs the step and sends its signals
 * to every process in the step. */
bool slurm_is_daemon(pid_t pid);

/* Return count number INDEX of LIST, which has Slurm's form "4(x2),3".  Return
 * -1 if LIST is malformed or too short. */
int slurm_count_at(const char *list, int index);

#endif
