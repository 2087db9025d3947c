/* Reads information about other processes from /proc.  Any process may have
 * exited by the time the caller uses the result. */
#ifndef PCL_HOST_PROCFS_H
#define PCL_HOST_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/strv.h"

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
    pid_t session;
    uint64_t start_ticks; /* since the host booted */
    uint64_t cpu_ticks;   /* with those of the children that it waited for */
    uint64_t ignored_signals; /* bit 0 is for signal 1 */
    bool is_exiting; /* it has begun to exit, and may have closed its files */
    bool is_only_forked; /* it has not called exec */
};

/* Append the file /proc/PID/NAME to OUT.  Return 0, or -1. */
int process_read(pid_t pid, const char *name, struct buf *out);

/* Fill in PROCESS for PID.  Return 0, or -1 if there is no such process. */
int process_describe(pid_t pid, struct process *process);

/* Append every process to PIDS. */
void process_list_all(struct pids *pids);

/* Append the children of PARENT's main thread to PIDS. */
void process_list_children(pid_t parent, struct pids *pids);

/* Append the children of all of PARENT's threads to PIDS. */
void process_list_all_children(pid_t parent, struct pids *pids);

/* Append to PIDS the descendants of the processes that it already holds. */
void process_add_descendants(struct pids *pids);

/* Append each NAME=VALUE of PID's initial environment to ENV. */
void process_read_environment(pid_t pid, struct strv *env);

/* Return whether a NAME=VALUE in PID's initial environment starts with
 * PREFIX. */
bool process_has_variable(pid_t pid, const char *prefix);

/* Return whether PID has mapped a file whose path contains TEXT. */
bool process_has_mapped(pid_t pid, const char *text);

/* Append to PATHS the link in /proc for each of PID's descriptors. */
void process_list_descriptors(pid_t pid, struct strv *paths);

/* Return the path of PID's executable, which the caller frees, or NULL. */
char *process_executable(pid_t pid);

/* Open /proc/PID/NAME for reading.  Return the descriptor, or -1. */
int process_open(pid_t pid, const char *name);

/* Append the IDs of PID's threads to IDS. */
void process_list_threads(pid_t pid, struct pids *ids);

struct thread_state {
    bool is_running; /* in which case nothing else is known */
    long call;       /* the number of its system call, or -1 */
    uintptr_t arguments[6];
    uintptr_t sp;
    uintptr_t pc;
};

/* Fill in STATE for the thread ID.  Return 0, or -1 if there is no such thread
 * or no permission to trace it. */
int thread_describe(pid_t id, struct thread_state *state);

struct mapping {
    uintptr_t start;
    uintptr_t end;
    bool is_executable;
    bool is_shared_writable;
    char *path; /* empty for anonymous memory */
};

struct mappings {
    struct mapping *items;
    size_t count;
};

/* List PID's memory mappings.  There are none if they cannot be read. */
struct mappings process_list_mappings(pid_t pid);
void mappings_release(struct mappings *maps);

/* Return the mapping that contains ADDRESS, or NULL. */
const struct mapping *mappings_find(const struct mappings *maps,
                                    uintptr_t address);

#endif
