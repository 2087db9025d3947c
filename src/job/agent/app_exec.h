/* Resolves one program of the command line in this slot: the executable's path,
 * the working directory and the ranks' environment.  Doing so before any rank
 * starts lets a missing program fail the launch cleanly. */
#ifndef PCL_JOB_AGENT_APP_EXEC_H
#define PCL_JOB_AGENT_APP_EXEC_H

#include "batch/slot.h"
#include "env/mpi_env.h"
#include "job/proto/world_spec.h"
#include "plan/findings.h"

/* Read-only.  The struct owns all of its members but argv. */
struct app_exec {
    char *path; /* NULL for --check without a program */
    char *const *argv;
    char *directory; /* absolute */
    struct environment *environment;
    enum container_isolation container_isolation;
    struct linkage linkage; /* zeroed unless the libraries were examined */
    bool mentions_mpi;      /* it seems to be an MPI program, or to run one */
    bool wants_terminal;    /* for its standard output; see task/buffering.h */
    enum rdma_use rdma_use;
    struct findings findings; /* warnings about its MPI settings */
};

/* All pointers are borrowed, and must outlive the app_exec. */
struct app_exec_config {
    const struct app *app;
    const struct slot *slot;
    const struct world_spec *spec;
    const char *hostfile;
    const char *shared_memory; /* the directory for shared memory files */
    const struct rdma *rdma;
    struct strv *loader_cache; /* see struct ldd_query; may be NULL */
};

/* Add to CACHE the libraries that APP's program will probably load with the
 * variables EXPORTS, so that a launcher can ask the dynamic loader while the
 * slots join.  This blocks. */
void app_exec_preload(const struct app *app, const struct strv *exports,
                      struct strv *cache);

/* Return NULL with ERROR set if the program cannot be started. */
struct app_exec *app_exec_create(const struct app_exec_config *config,
                                 struct error *error);
void app_exec_destroy(struct app_exec *exec);

/* Return the names of the libraries that the program needs and the dynamic
 * loader cannot find, or NULL.  This may run the loader, and blocks if it does.
 * The caller frees the result. */
char *app_exec_list_missing(const struct app_exec *exec);

/* One app_exec for each program that a world runs in this slot. */
struct app_execs;

/* Resolve the programs of this slot, which must have a rank.  CONFIG's app is
 * ignored.  Return NULL with ERROR set on failure. */
struct app_execs *app_execs_create(const struct app_exec_config *config,
                                   struct error *error);
void app_execs_destroy(struct app_execs *app_execs);

/* Return the program of RANK, one of this slot's.  The result is borrowed. */
const struct app_exec *app_execs_find(const struct app_execs *app_execs,
                                      int rank);

/* Return the program that represents the slot in READY: the first of those with
 * the greatest rdma_use.  The result is borrowed. */
const struct app_exec *app_execs_primary(const struct app_execs *app_execs);

bool app_execs_has_container(const struct app_execs *app_execs);

#endif
