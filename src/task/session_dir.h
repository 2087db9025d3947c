/* The launcher's private directories.  They are named first and made later,
 * so that the keeper knows them before they exist. */
#ifndef PCL_TASK_SESSION_DIR_H
#define PCL_TASK_SESSION_DIR_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

#define SESSION_DIR_PREFIX "pcl."

/* Read-only. */
struct session_dir {
    char *directory;     /* under TMPDIR */
    char *shared_memory; /* under /dev/shm, if there is one to write to */
    char *hostfile;      /* in the directory; other worlds' begin with it */
    bool is_made;
};

struct session_dir *session_dir_create(void);

/* Removes the directories too. */
void session_dir_destroy(struct session_dir *session_dir);

/* Make the directories, unless that is done.  0, or -1 with ERROR set. */
int session_dir_make(struct session_dir *session_dir, struct error *error);

/* Write HOSTS to WORLD's host file in them.  Returns its path, which the caller
 * frees, or NULL with ERROR set. */
char *session_dir_write_hosts(const struct session_dir *session_dir, int world,
                              const struct buf *hosts, struct error *error);

void session_dir_remove(const struct session_dir *session_dir);

#endif
