/* What Slurm tells a job through its environment.  Failures are -1 with ERROR
 * set. */
#ifndef PCL_BATCH_SLURM_H
#define PCL_BATCH_SLURM_H

#include "base/strv.h"
#include "batch/slot.h"

/* From the front process to its launchers: the job's tasks on each node, and
 * the CPUs of each.  srun replaces its own variables with the step's. */
#define SLURM_GRANT_TASKS "PCL_SLURM_TASKS"
#define SLURM_GRANT_CPUS "PCL_SLURM_CPUS"
#define SLURM_GRANT_GPUS "PCL_SLURM_GPUS" /* set if each task has its own */

enum slurm_role {
    SLURM_NONE,     /* there is no Slurm job, or an HTCondor slot within it */
    SLURM_FRONTEND, /* in an allocation, with launchers yet to start; see
                     * front.h
                     */
    SLURM_NODE,     /* one of those */
    SLURM_TASK,     /* the user's srun has started a launcher for each task */
};

enum slurm_role slurm_find_role(void);

/* For a node or a task: fill in SLOT.  Tasks meet in RENDEZVOUS_PATH, if it is
 * not NULL. Private to src/batch. */
int slurm_describe_slot(struct slot *slot, enum slurm_role role,
                        const char *rendezvous_path, struct error *error);

/* srun takes a ':' among a program's arguments for its own.  So a word of
 * colons is appended to ARGV with one more, which a node takes off again. */
void slurm_escape_arguments(struct strv *argv, char *const *arguments);
void slurm_restore_arguments(char **arguments);

/* Did the user ask for GPUs task by task? */
bool slurm_tasks_own_gpus(void);

/* Is that the process which runs our step, and signals all processes in it? */
bool slurm_is_daemon(pid_t pid);

/* The INDEXth of the counts in LIST, which is as in "4(x2),3"; or -1 if it is
 * malformed or shorter. */
int slurm_count_at(const char *list, int index);

#endif
