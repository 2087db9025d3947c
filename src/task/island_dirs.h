/* Paths by which a slot reaches the session directories of its island.  An
 * island is a set of slots on one host that can share memory; they all use the
 * directories of the slot that runs their PMIx server.
 *
 * HTCondor gives each slot a private /tmp and /dev/shm.  A process can still
 * reach another slot's through /proc/PID/root, if it has permission to inspect
 * that PID. */
#ifndef PCL_TASK_ISLAND_DIRS_H
#define PCL_TASK_ISLAND_DIRS_H

#include <sys/types.h>

#include "base/buf.h"
#include "plan/inventory.h"
#include "task/session_dir.h"

/* The struct owns its strings; free them with island_dirs_release(). */
struct island_dirs {
    pid_t pid; /* the launcher that owns the directories */
    char *directory;
    char *shared_memory;
};

/* Return the paths of this launcher's own SESSION_DIR. */
struct island_dirs island_dirs_of(const struct session_dir *session_dir);
void island_dirs_release(struct island_dirs *dirs);

/* Test how this slot can access DIRS, which belong to another slot on the
 * same host. */
enum shm_access island_dirs_probe(const struct island_dirs *dirs);

/* Return paths that are valid in every slot whose access is at least
 * SHM_ACCESS.  The caller releases the result. */
struct island_dirs island_dirs_for_access(const struct island_dirs *dirs,
                                          enum shm_access shm_access);

void island_dirs_pack(const struct island_dirs *dirs, struct buf *out);

/* Unpack the paths.  The caller releases the result even if READER fails. */
struct island_dirs island_dirs_unpack(struct reader *reader);

#endif
