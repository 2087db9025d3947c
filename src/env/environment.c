#include "env/environment.h"

#include <limits.h>
#include <paths.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "env/inherited.h"

struct environment {
    struct environment_config config;
    const struct plan_slot *slot;
    struct strv variables;
    struct strv *rank_variables; /* by rank within the slot */
    struct strv thread_names;    /* the thread-count variables that we set */
    struct strv withheld;        /* NAME=, for those that no binding may set */
};

/* HTCondor's default STARTER_NUM_THREADS_ENV_VARS. */
static const char *const thread_variables[] = {
    "CUBACORES",
    "GOMAXPROCS",
    "JULIA_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "PYTHON_CPU_COUNT",
    "ROOT_MAX_THREADS",
    "TF_LOOP_PARALLEL_ITERATIONS",
    "TF_NUM_THREADS",
};

void environment_prepare_own(void)
{
    inherited_clean_own();
    /* PMIx's other data stores are in the server's files, which a rank in a
     * container or with another PMIx release cannot use. */
    setenv("PMIX_MCA_gds", "hash", 0);
    /* Such a rank may also have no access to MUNGE's socket. */
    setenv("PMIX_MCA_psec", "native", 0);
}

bool environment_sets_shm_dir(char *const *variables)
{
    for (; variables && *variables; variables++) {
        if (text_starts_with(*variables, "OMPI_MCA_") &&
            strstr(*variables, "_backing_directory="))
            return true;
    }
    return false;
}

void environment_set(struct environment *environment, const char *name,
                     const char *value, const char *why)
{
    if (environment->config.verbose)
        log_msg("slot %d sets %s=%s: %s", environment->config.slot->index, name,
                value, why);
    strv_setenv(&environment->variables, name, value);
}

void environment_set_for_rank(struct environment *environment, int local_rank,
                              const char *name, const char *value,
                              const char *why)
{
    if (environment->config.verbose)
        log_msg("slot %d sets %s=%s for rank %d: %s",
                environment->config.slot->index, name, value,
                environment->slot->ranks[local_rank], why);
    strv_setenv(&environment->rank_variables[local_rank], name, value);
}

void environment_withhold(struct environment *environment, const char *name)
{
    strv_setenv(&environment->withheld, name, "");
}

void environment_log_kept(const struct environment *environment,
                          const char *name, const char *file)
{
    if (environment->config.verbose)
        log_msg("slot %d leaves %s to %s", environment->config.slot->index,
                name, file);
}

char *environment_default_home(const struct slot *slot)
{
    char text[PATH_MAX];
    struct passwd entry;
    struct passwd *account = NULL;
    struct stat info;

    if (!slot->scratch || getenv("HOME"))
        return NULL;
    getpwuid_r(geteuid(), &entry, text, sizeof(text), &account);
    return xstrdup(account && stat(account->pw_dir, &info) == 0 &&
                           info.st_uid == geteuid()
                       ? account->pw_dir
                       : slot->scratch);
}

static void environment_add_home(struct environment *environment)
{
    char *home = environment_default_home(environment->config.slot);

    if (home && !strv_getenv(&environment->variables, "HOME"))
        environment_set(environment, "HOME", home,
                        "Open MPI 5 needs a home directory");
    free(home);
}

static bool thread_count_is_user_set(const struct environment *environment,
                                     const char *name)
{
    const char *value = strv_getenv(&environment->variables, name);

    return value &&
           (!slot_is_thread_default(environment->config.slot, name, value) ||
            strv_getenv(environment->config.changes, name) ||
            strv_getenv(environment->config.exports, name) ||
            strv_getenv(environment->config.app_exports, name));
}

static void environment_divide_threads(struct environment *environment)
{
    bool user_sets_openmp =
        thread_count_is_user_set(environment, "OMP_NUM_THREADS");
    char *share = xasprintf("%d", environment->slot->cpus_per_rank);

    for (size_t i = 0; i < COUNT_OF(thread_variables); i++) {
        const char *name = thread_variables[i];
        bool is_wanted = environment->config.has_cpus_per_rank ||
                         strv_getenv(&environment->variables, name) ||
                         strcmp(name, "OMP_NUM_THREADS") == 0;
        /* A lower limit would override the user's thread count. */
        bool would_override =
            user_sets_openmp && strcmp(name, "OMP_THREAD_LIMIT") == 0;

        if (!is_wanted || would_override ||
            thread_count_is_user_set(environment, name))
            continue;
        environment_set(environment, name, share,
                        "a rank's share of the slot's CPUs");
        strv_append(&environment->thread_names, name);
    }
    free(share);
}

/* Open MPI passes all of its settings to the ranks that it spawns, including
 * some that we chose for the parent's slot only. */
static bool assignment_is_parent_only(const char *assignment)
{
    if (text_starts_with(assignment, "OMPI_PARENT_PORT="))
        return false;
    return inherited_is_identity(assignment) ||
           text_starts_with(assignment, "OMPI_MCA_btl_tcp_if_") ||
           text_starts_with(assignment, "OMPI_MCA_mpi_oversubscribe=");
}

static void environment_add_exports(struct environment *environment)
{
    const struct environment_config *config = &environment->config;

    for (size_t i = 0; i < config->exports->count; i++)
        strv_putenv(&environment->variables, config->exports->items[i]);
    for (size_t i = 0; i < config->app_exports->count; i++) {
        if (!config->plan->is_spawned ||
            !assignment_is_parent_only(config->app_exports->items[i]))
            strv_putenv(&environment->variables, config->app_exports->items[i]);
    }
}

struct environment *environment_create(const struct environment_config *config)
{
    struct environment *environment = xcalloc(1, sizeof(*environment));
    struct strv *variables = &environment->variables;

    environment->config = *config;
    environment->slot = &config->plan->slots[config->slot->index];
    environment->rank_variables =
        xcalloc((size_t)environment->slot->rank_count, sizeof(struct strv));
    inherited_for_world(config->slot, config->plan, config->has_cpus_per_rank,
                        config->changes, variables);
    environment_add_exports(environment);
    if (config->verbose)
        inherited_log_omitted(config->slot, variables);
    if (config->directory)
        strv_setenv(variables, "PWD", config->directory);
    environment_add_home(environment);
    environment_divide_threads(environment);
    strv_setenv(variables, "PCL_HOSTFILE", config->hostfile);
    strv_setenv_int(variables, "PCL_SLOT", config->slot->index);
    strv_setenv_int(variables, "PCL_RESTART", config->restart);
    strv_setenv_int(variables, "PCL_SIZE", config->plan->rank_count);
    strv_setenv_int(variables, "PMI_SIZE", config->plan->rank_count);
    strv_setenv_int(variables, "OMPI_COMM_WORLD_SIZE",
                    config->plan->rank_count);
    strv_setenv_int(variables, "OMPI_COMM_WORLD_LOCAL_SIZE",
                    environment->slot->rank_count);
    strv_setenv_int(variables, "OMPI_UNIVERSE_SIZE", config->plan->capacity);
    if (config->plan->is_spawned)
        strv_setenv(variables, "PMI_SPAWNED", "1");
    return environment;
}

void environment_destroy(struct environment *environment)
{
    if (!environment)
        return;
    for (int i = 0; i < environment->slot->rank_count; i++)
        strv_release(&environment->rank_variables[i]);
    free(environment->rank_variables);
    strv_release(&environment->variables);
    strv_release(&environment->thread_names);
    strv_release(&environment->withheld);
    free(environment);
}

const struct strv *environment_common(const struct environment *environment)
{
    return &environment->variables;
}

static void environment_extend_path(struct environment *environment,
                                    const char *name, const char *fallback,
                                    const char *prefix, const char *leaf)
{
    const char *old = strv_getenv(&environment->variables, name);
    char *directory = xasprintf("%s/%s", prefix, leaf);

    old = old ? old : fallback;
    if (access(directory, X_OK) == 0) {
        char *value = xasprintf("%s%s%s", old, old[0] ? ":" : "", directory);

        environment_set(environment, name, value,
                        "the pool's OPENMPI_INSTALL_PATH is searched last");
        free(value);
    }
    free(directory);
}

void environment_add_mpi(struct environment *environment, const char *prefix)
{
    environment_extend_path(environment, "PATH", _PATH_DEFPATH, prefix, "bin");
    environment_extend_path(environment, "LD_LIBRARY_PATH", "", prefix, "lib");
    environment_extend_path(environment, "LD_LIBRARY_PATH", "", prefix,
                            "lib64");
}

static void environment_put(const struct environment *environment, int rank,
                            const char *assignment, const char *why,
                            struct strv *env)
{
    if (environment->config.verbose)
        log_msg("slot %d sets %s for rank %d: %s",
                environment->config.slot->index, assignment, rank, why);
    strv_putenv(env, assignment);
}

static void environment_add_binding(const struct environment *environment,
                                    int rank,
                                    const struct rank_binding *binding,
                                    struct strv *env)
{
    const struct strv *names = &environment->thread_names;

    for (size_t i = 0; i < binding->variables.count; i++) {
        if (!strv_has_variable(&environment->withheld,
                               binding->variables.items[i]))
            environment_put(environment, rank, binding->variables.items[i],
                            binding->reasons.items[i], env);
    }
    if (binding->threads == environment->slot->cpus_per_rank)
        return;
    for (size_t i = 0; i < names->count; i++) {
        char *assignment =
            xasprintf("%s=%d", names->items[i], binding->threads);

        environment_put(environment, rank, assignment,
                        "the rank is bound to that many CPUs", env);
        free(assignment);
    }
}

void environment_for_rank(const struct environment *environment, int rank,
                          const struct rank_binding *binding, int pmi_fd,
                          struct strv *env)
{
    const struct plan *plan = environment->config.plan;
    int local_rank = plan->ranks[rank].local_rank;
    const struct strv *own = &environment->rank_variables[local_rank];

    strv_extend(env, environment->variables.items);
    for (size_t i = 0; i < own->count; i++)
        strv_putenv(env, own->items[i]);
    environment_add_binding(environment, rank, binding, env);
    strv_setenv_int(env, "PCL_RANK", rank);
    strv_setenv_int(env, "PCL_LOCAL_RANK", local_rank);
    strv_setenv_int(env, "OMPI_COMM_WORLD_RANK", rank);
    strv_setenv_int(env, "OMPI_COMM_WORLD_LOCAL_RANK", local_rank);
    strv_setenv_int(env, "PMI_RANK", rank);
    strv_setenv_int(env, "PMI_FD", pmi_fd);
    inherited_for_rank(environment->config.slot, plan, rank, env);
}

static bool assignment_is_for_mpi(const char *assignment)
{
    static const char *const prefixes[] = {
        "CUDA_VISIBLE_", "FI_",         "GLOO_",       "I_MPI_",
        "MPIR_",         "NCCL_",       "OMPI_",       "OMP_",
        "PCL_",          "PMIX_",       "PMI_",        "ROCR_VISIBLE_",
        "UCX_",          "ZE_",         "MASTER_",     "PET_",
        "RANK=",         "WORLD_SIZE=", "LOCAL_RANK=", "LOCAL_WORLD_SIZE=",
        "GROUP_RANK=",   "NODE_RANK=",  "MPI_LOCAL",   "MPI_UCX_",
        "MV2_",          "MVP_",        "PSM2_",       "PSM3_",
        "HFI_"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(assignment, prefixes[i]))
            return true;
    }
    return false;
}

void environment_pass_into_container(struct strv *env)
{
    static const char *const prefixes[] = {"APPTAINERENV_", "SINGULARITYENV_"};

    for (size_t i = 0, count = env->count; i < count; i++) {
        for (size_t j = 0;
             j < COUNT_OF(prefixes) && assignment_is_for_mpi(env->items[i]);
             j++) {
            char *copy = xasprintf("%s%s", prefixes[j], env->items[i]);

            if (!strv_has_variable(env, copy))
                strv_append(env, copy);
            free(copy);
        }
    }
}
