/* The way into an island's directories, which are its server's workspace.
 *
 * HTCondor gives each slot a /tmp and a /dev/shm of its own.  The kernel still
 * lets a process into another's, as /proc/PID/root, if it may look into it. */
#ifndef PCL_TASK_ISLAND_DIRS_H
#define PCL_TASK_ISLAND_DIRS_H

#include <sys/types.h>

#include "base/buf.h"
#include "plan/inventory.h"
#include "task/session_dir.h"

/* It owns its strings. */
struct island_dirs {
    pid_t pid;
    char *directory;
    char *shared_memory;
};

/* Into our own SESSION_DIR. */
struct island_dirs island_dirs_of(const struct session_dir *session_dir);
void island_dirs_release(struct island_dirs *island_dirs);

/* Try it, from another slot of the host. */
enum shm_access island_dirs_probe(const struct island_dirs *island_dirs);

/* The paths that are good for every slot that has at least SHM_ACCESS. */
struct island_dirs island_dirs_for_access(const struct island_dirs *island_dirs,
                                          enum shm_access shm_access);

void island_dirs_pack(const struct island_dirs *island_dirs, struct buf *out);

/* The result is to be released even if READER fails. */
struct island_dirs island_dirs_unpack(struct reader *reader);

#endif
