/* Builds the environment of the ranks that this launcher starts.
 *
 * Variables that identify a rank are always set.  Every other variable is a
 * default, which the user's setting overrides. */
#ifndef PCL_ENV_ENVIRONMENT_H
#define PCL_ENV_ENVIRONMENT_H

#include <stdbool.h>

#include "base/strv.h"
#include "batch/slot.h"
#include "plan/binding.h"
#include "plan/plan.h"
#include "task/session_dir.h"

/* The pointers are borrowed, and must outlive the environment. */
struct environment_config {
    const struct slot *slot;
    const struct plan *plan;
    const char *hostfile;
    const struct strv *changes; /* by a job script; see script_env.h */
    const struct strv *exports; /* NAME=VALUE, from -x */
    /* NAME=VALUE for this program alone, or from the rank that spawned it. */
    const struct strv *app_exports;
    const char *directory;  /* from --wdir, or NULL */
    bool has_cpus_per_rank; /* -c was given */
    int restart;            /* how often the job has been restarted */
    bool verbose;           /* log each variable that is set, and why */
};

struct environment;

/* Prepare the launcher's own environment, which the PMIx library reads and the
 * ranks inherit.  Call this before starting any thread. */
void environment_prepare_own(void);

/* Return whether one of VARIABLES, which may be NULL, sets a directory for Open
 * MPI's shared memory files. */
bool environment_sets_shm_dir(char *const *variables);

/* Return the HOME for processes in SLOT, which the caller frees, or NULL unless
 * HTCondor has left it unset.  This may block. */
char *environment_default_home(const struct slot *slot);

struct environment *environment_create(const struct environment_config *config);
void environment_destroy(struct environment *environment);

/* Return the variables that all of the slot's ranks get.  The result is
 * borrowed. */
const struct strv *environment_common(const struct environment *environment);

/* Set a variable for all of the slot's ranks.  With -v, log it and WHY. */
void environment_set(struct environment *environment, const char *name,
                     const char *value, const char *why);

/* Set a variable for the rank with index LOCAL_RANK within the slot.  With -v,
 * log it and WHY. */
void environment_set_for_rank(struct environment *environment, int local_rank,
                              const char *name, const char *value,
                              const char *why);

/* Keep the ranks' bindings from setting the variable NAME. */
void environment_withhold(struct environment *environment, const char *name);

/* With -v, log that NAME is not set, because FILE has a setting for it. */
void environment_log_kept(const struct environment *environment,
                          const char *name, const char *file);

/* Append the directories of the MPI installed under PREFIX to PATH and
 * LD_LIBRARY_PATH. */
void environment_add_mpi(struct environment *environment, const char *prefix);

/* Append RANK's whole environment to ENV, except for the variables that the
 * PMIx server adds. */
void environment_for_rank(const struct environment *environment, int rank,
                          const struct rank_binding *binding, int pmi_fd,
                          struct strv *env);

/* Copy the variables in ENV that MPI needs to APPTAINERENV_ and SINGULARITYENV_
 * names, which reach a container even if Apptainer clears its environment. */
void environment_pass_into_container(struct strv *env);

#endif
