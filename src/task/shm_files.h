/* Removes the files that killed ranks leave in /dev/shm.  MPICH, UCX and
 * libfabric put them there, outside the session directory, among other jobs'.
 *
 * A file is removed only if it has one of those libraries' names and has been
 * claimed for this job.  Claims are kept in the session directory, so that the
 * launcher and its watchdog share them. */
#ifndef PCL_TASK_SHM_FILES_H
#define PCL_TASK_SHM_FILES_H

#include "base/strv.h"
#include "host/procfs.h"
#include "task/session_dir.h"
#include "world/world.h"

/* Claim the files, present or future, whose names MPICH 5 derives from the PMI
 * name of a world, KVS_NAME. */
void shm_files_claim_world(const struct session_dir *session_dir,
                           const char *kvs_name);

/* Remove those files and their claims, when the world's ranks have ended in
 * every slot. */
void shm_files_remove_world(const struct session_dir *session_dir,
                            const char *kvs_name);

/* If VALUE, which a rank has put through PMI, is the name of a file, claim it.
 * SESSION_DIR is a struct session_dir. */
void shm_files_claim_put_cb(const char *value, const void *session_dir);

/* Append to NAMES the files of this user, of any job, that could be claimed. */
void shm_files_list(struct strv *names);

/* Claim the files that one of RANKS, or a descendant, has mapped or has open
 * for writing. */
void shm_files_claim_used(const struct session_dir *session_dir,
                          const struct pids *ranks);

/* Do the same for this slot's ranks of WORLD. */
void shm_files_claim_tasks(const struct session_dir *session_dir,
                           const struct world *world);

/* Remove the claimed files.  Call this when the ranks have ended. */
void shm_files_remove(const struct session_dir *session_dir);

/* Drop the claims on files that have gone, which would pile up in a job of many
 * steps. */
void shm_files_prune_claims(const struct session_dir *session_dir);

#endif
