/* The environment that a slot's ranks start with.
 *
 * What says who a rank is, we always set.  Anything else is a default that
 * gives way to the user's setting. */
#ifndef PCL_ENV_ENVIRONMENT_H
#define PCL_ENV_ENVIRONMENT_H

#include <stdbool.h>

#include "base/strv.h"
#include "batch/slot.h"
#include "plan/binding.h"
#include "plan/plan.h"
#include "task/session_dir.h"

/* All of it is borrowed, and must outlive the environment. */
struct environment_config {
    const struct slot *slot;
    const struct plan *plan;
    const char *hostfile;
    const char *shared_memory;      /* the island's directory for it */
    const struct strv *exports;     /* NAME=VALUE, from -x */
    const struct strv *own_exports; /* the program's, or its parent's */
    const char *directory;          /* from --wdir, or NULL */
    const char *job_key;            /* 32 hex digits, the same in every slot */
    bool threads_are_asked;         /* with -c */
    bool keep_going;
    bool verbose; /* say what is set, and why */
};

struct environment;

/* Prepare the launcher's own environment, which the PMIx library reads and
 * the ranks inherit.  Call it before there are threads. */
void environment_prepare_own(void);

/* Does one of VARIABLES, which may be NULL, move Open MPI's shared memory? */
bool environment_sets_shm_dir(char *const *variables);

struct environment *environment_create(const struct environment_config *config);
void environment_destroy(struct environment *environment);

/* What all of the slot's ranks get.  Borrowed. */
const struct strv *environment_common(const struct environment *environment);

/* Set a variable for them all, and say WHY if that is wanted. */
void environment_set(struct environment *environment, const char *name,
                     const char *value, const char *why);

/* Likewise for one of them, counted within the slot. */
void environment_set_for(struct environment *environment, int local_rank,
                         const char *name, int value, const char *why);

/* Put the MPI installed under PREFIX on the search paths, after the user's. */
void environment_add_mpi(struct environment *environment, const char *prefix);

/* Append all that RANK gets, but for the PMIx server's part, to ENV. */
void environment_for_rank(const struct environment *environment, int rank,
                          const struct rank_binding *binding, int pmi_fd,
                          struct strv *env);

/* Repeat in ENV what MPI needs of it, under the names by which Apptainer lets
 * variables into a container whose environment it clears. */
void environment_pass_into_container(struct strv *env);

#endif
