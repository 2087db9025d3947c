/* The launcher's private temporary directories, in TMPDIR and /dev/shm.  Their
 * names are chosen first and they are created later, so that the watchdog
 * process, which removes them after a crash, knows them before they exist. */
#ifndef PCL_TASK_SESSION_DIR_H
#define PCL_TASK_SESSION_DIR_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

#define SESSION_DIR_PREFIX "pcl."

/* Callers must not modify these fields. */
struct session_dir {
    char *directory;     /* under TMPDIR */
    char *shared_memory; /* under /dev/shm if writable, else TMPDIR */
    /* The first MPI_COMM_WORLD's host file.  Later worlds add a suffix. */
    char *hostfile;
    char *bin; /* for the launcher's other names, in a job with a script */
    bool is_made;
    bool has_work_directory;
    char *former_directory; /* that session_dir_enter() has left, or NULL */
};

/* Choose the names, but do not create the directories. */
struct session_dir *session_dir_create(void);

/* Return to the former working directory, remove the directories and free
 * SESSION_DIR. */
void session_dir_destroy(struct session_dir *session_dir);

/* Create the directories, unless that has been done.  Return 0, or -1 with
 * ERROR set. */
int session_dir_make(struct session_dir *session_dir, struct error *error);

/* Make a working directory in the session directory, and change to it.  Return
 * 0, or -1 with ERROR set. */
int session_dir_enter(struct session_dir *session_dir, struct error *error);

/* Write HOSTS to the host file of world number WORLD.  Return the file's path,
 * which the caller frees, or NULL with ERROR set. */
char *session_dir_write_hosts(const struct session_dir *session_dir, int world,
                              const struct buf *hosts, struct error *error);

/* Remove the directories, and the files claimed through shm_files.h. */
void session_dir_remove(const struct session_dir *session_dir);

#endif
