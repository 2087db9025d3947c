/* Reads information about other processes from /proc.  Any process may have
 * exited by the time the caller uses the result. */
#ifndef PCL_HOST_PROCFS_H
#define PCL_HOST_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A zeroed list is empty. */
struct pids {
    pid_t *items;
    size_t count;
};

void pids_release(struct pids *pids);
void pids_add(struct pids *pids, pid_t pid);
void pids_remove(struct pids *pids, pid_t pid);
bool pids_contains(const struct pids *pids, pid_t pid);

struct process {
    char state; /* as ps shows it */
    pid_t parent;
    pid_t group;
};

/* Fill in PROCESS for PID.  Return 0, or -1 if there is no such process. */
int process_describe(pid_t pid, struct process *process);

/* Append every process to PIDS. */
void process_list_all(struct pids *pids);

/* Append the children of PARENT's main thread to PIDS. */
void process_list_children(pid_t parent, struct pids *pids);

/* Append to PIDS the descendants of the processes that it already holds. */
void process_add_descendants(struct pids *pids);

/* Return whether a NAME=VALUE in PID's initial environment starts with
 * PREFIX. */
bool process_has_variable(pid_t pid, const char *prefix);

/* Return whether PID has mapped a file whose path contains TEXT. */
bool process_has_mapped(pid_t pid, const char *text);

#endif
