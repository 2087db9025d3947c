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
struct doorway {
    pid_t pid;
    char *directory;
    char *shared_memory;
};

/* Into our own WORKSPACE. */
struct doorway doorway_of(const struct workspace *workspace);
void doorway_release(struct doorway *doorway);

/* Try it, from another slot of the host. */
enum shm_access doorway_probe(const struct doorway *doorway);

/* The paths that are good for every slot that has at least SHM_ACCESS. */
struct doorway doorway_for(const struct doorway *doorway,
                           enum shm_access shm_access);

void doorway_pack(const struct doorway *doorway, struct buf *out);

/* The result is to be released even if READER fails. */
struct doorway doorway_unpack(struct reader *reader);

#endif
