/* Other processes, as /proc shows them.  Any may be gone by the time that
 * the caller looks. */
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

/* 0, or -1 if there is no such process. */
int process_describe(pid_t pid, struct process *process);

/* Append every process, or the children of PARENT's first thread. */
void process_list_all(struct pids *pids);
void process_list_children(pid_t parent, struct pids *pids);

/* Append the descendants of those that are listed. */
void process_add_descendants(struct pids *pids);

/* Does an item of the environment that PID started with begin with PREFIX? */
bool process_has_variable(pid_t pid, const char *prefix);

/* Does the path of a file that PID has mapped contain TEXT? */
bool process_has_mapped(pid_t pid, const char *text);

#endif
