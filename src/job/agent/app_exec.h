/* What some of this slot's ranks will run: which file, where, and with what
 * environment.  Making one proves that they can start. */
#ifndef PCL_JOB_AGENT_APP_EXEC_H
#define PCL_JOB_AGENT_APP_EXEC_H

#include "batch/slot.h"
#include "env/mpi_env.h"
#include "job/proto/world_spec.h"
#include "plan/findings.h"

/* Read-only.  It owns all but argv. */
struct app_exec {
    char *path; /* NULL for --check without a program */
    char *const *argv;
    char *directory; /* absolute */
    struct environment *environment;
    enum container_isolation container_isolation;
    struct linkage linkage; /* zeroed unless there was cause to look */
    enum rdma_use rdma_use;
    struct findings findings; /* about its settings */
};

/* All of it is borrowed, and must outlive the command. */
struct app_exec_config {
    const struct app *app;
    const struct slot *slot;
    const struct world_spec *spec;
    const char *hostfile;
    const char *shared_memory; /* the island's directory for it */
    const struct rdma *rdma;
};

/* NULL with ERROR set on failure. */
struct app_exec *app_exec_create(const struct app_exec_config *config,
                                 struct error *error);
void app_exec_destroy(struct app_exec *exec);

/* Append the body of a READY, with its findings and MORE.  Both may be NULL. */
void app_exec_pack_ready(const struct app_exec *exec,
                         const struct findings *more, struct buf *out);

/* The libraries that its program needs and the loader cannot find, or NULL.
 * This may run the loader.  The caller frees it. */
char *app_exec_list_missing(const struct app_exec *exec);

/* Does it seem to be an MPI program, or to run one? */
bool app_exec_uses_mpi(const struct app_exec *exec);

/* One app_exec for each program that a world runs in this slot. */
struct app_execs;

/* CONFIG's app is filled in here; the slot must have a rank.  NULL with ERROR
 * set on failure. */
struct app_execs *app_execs_create(const struct app_exec_config *config,
                                   struct error *error);
void app_execs_destroy(struct app_execs *app_execs);

/* That of RANK, one of this slot's.  Borrowed. */
const struct app_exec *app_execs_find(const struct app_execs *app_execs,
                                      int rank);

/* The one that speaks for the slot: the first of those that want RDMA most. */
const struct app_exec *app_execs_primary(const struct app_execs *app_execs);

bool app_execs_has_container(const struct app_execs *app_execs);

#endif
