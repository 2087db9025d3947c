/* The launcher's private directories.  They are named first and made later,
 * so that the keeper knows them before they exist. */
#ifndef PCL_TASK_SESSION_DIR_H
#define PCL_TASK_SESSION_DIR_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

#define WORKSPACE_PREFIX "pcl."

/* Read-only. */
struct workspace {
    char *directory;     /* under TMPDIR */
    char *shared_memory; /* under /dev/shm, if there is one to write to */
    char *hostfile;      /* in the directory; other worlds' begin with it */
    bool is_made;
};

struct workspace *workspace_create(void);

/* Removes the directories too. */
void workspace_destroy(struct workspace *workspace);

/* Make the directories, unless that is done.  0, or -1 with ERROR set. */
int workspace_make(struct workspace *workspace, struct error *error);

/* Write HOSTS to WORLD's host file in them.  Returns its path, which the caller
 * frees, or NULL with ERROR set. */
char *workspace_write_hosts(const struct workspace *workspace, int world,
                            const struct buf *hosts, struct error *error);

void workspace_remove(const struct workspace *workspace);

#endif
