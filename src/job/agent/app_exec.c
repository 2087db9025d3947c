#include "job/agent/app_exec.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "host/network.h"
#include "task/ldd.h"
#include "task/program.h"

static int app_exec_resolve_directory(struct app_exec *exec, const char *wanted,
                                      const char *option, struct error *error)
{
    char *inside = xasprintf("%s/.", wanted ? wanted : ".");

    if (access(inside, X_OK) == 0)
        exec->directory = realpath(inside, NULL);
    if (!exec->directory && wanted)
        error_set_errno(error, "%s needs a directory that every slot has: %s",
                        option, wanted);
    else if (!exec->directory)
        error_set_errno(error,
                        "cannot use the current directory, so give --wdir");
    free(inside);
    return exec->directory ? 0 : -1;
}

static void app_exec_search(struct app_exec *exec, const struct slot *slot,
                            struct error *error)
{
    const struct program_search search = {
        .name = exec->argv[0],
        .path = strv_getenv(environment_common(exec->environment), "PATH"),
        .directory = exec->directory,
        .scratch = slot->scratch,
    };

    exec->path = program_find(&search, error);
}

void app_exec_preload(const struct app *app, const struct strv *exports,
                      struct strv *cache)
{
    char *directory = getcwd(NULL, 0);
    struct strv env = {0};
    struct error ignored;

    strv_extend(&env, environ);
    for (size_t i = 0; i < exports->count; i++)
        strv_putenv(&env, exports->items[i]);
    /* Without the scratch directory, the search makes nothing executable. */
    char *path =
        directory && app->argv.count > 0
            ? program_find(
                  &(struct program_search){.name = app->argv.items[0],
                                           .path = strv_getenv(&env, "PATH"),
                                           .directory = directory},
                  &ignored)
            : NULL;
    if (path) {
        struct linkage linkage = ldd_run(
            &(struct ldd_query){path, app->argv.items, directory, cache}, NULL,
            &env);

        linkage_release(&linkage);
    }
    strv_release(&env);
    free(path);
    free(directory);
}

/* The job's world uses what app_exec_preload() has found, unless a library may
 * have arrived since. */
static struct strv *config_loader_cache(const struct app_exec_config *config)
{
    const struct sync_options *sync = &config->spec->job->options.sync;
    bool is_current = config->spec->number == MAIN_WORLD &&
                      sync->broadcasts.count == 0 && !sync->is_restart &&
                      !config->slot->checkpoint_status;

    return is_current || config->spec->step != 0 ? config->loader_cache : NULL;
}

/* A step does not search the scratch directory for the program behind a
 * wrapper, since that would take longer than a short step does. */
static void app_exec_read_linkage(struct app_exec *exec,
                                  const struct app_exec_config *config)
{
    bool is_step = config->spec->step != 0;
    const struct ldd_query query = {exec->path, exec->argv, exec->directory,
                                    config_loader_cache(config)};

    linkage_release(&exec->linkage);
    if (exec->path)
        exec->linkage = ldd_run(&query, is_step ? NULL : config->slot->scratch,
                                environment_common(exec->environment));
}

/* Use the pool's MPI only as a last resort.  Its configuration knob always has
 * a value, and adding it to LD_LIBRARY_PATH would displace the MPI that the
 * program was built with. */
static int app_exec_find_program(struct app_exec *exec,
                                 const struct app_exec_config *config,
                                 struct error *error)
{
    const struct slot *slot = config->slot;

    app_exec_search(exec, slot, error);
    if (!slot->batch->find_site_mpi)
        return exec->path ? 0 : -1;
    app_exec_read_linkage(exec, config);
    bool needs_site_mpi = exec->path ? exec->linkage.lacks_mpi
                                     : error->status == STATUS_NOT_FOUND;
    char *prefix = needs_site_mpi ? slot->batch->find_site_mpi() : NULL;
    if (prefix) {
        environment_add_mpi(exec->environment, prefix);
        if (!exec->path)
            app_exec_search(exec, slot, error);
        app_exec_read_linkage(exec, config);
    }
    free(prefix);
    return exec->path ? 0 : -1;
}

static void app_exec_check(struct app_exec *exec,
                           const struct app_exec_config *config,
                           const struct mpi_env_config *mpi_config,
                           const struct mpi_env_result *result)
{
    const struct plan *plan = config->spec->plan;
    const struct plan_slot *slot = &plan->slots[config->slot->index];
    struct finding_key key = {config->slot->host, CHECK_FABRIC,
                              SEVERITY_WARNING, result->hint};

    if (result->warning &&
        (plan->island_count > 1 || mpi_config->requested_fabric != FABRIC_AUTO))
        findings_add(&exec->findings, key, "%s", result->warning);
    key.hint = "select the other Omni-Path provider with -x FI_PROVIDER=psm2, "
               "or request one slot for each host";
    if (result->opx_may_fail)
        findings_add(&exec->findings, key,
                     "the host's ranks do not share /dev/shm, so MPI fails if "
                     "it uses libfabric's opx provider");
    key.check = CHECK_ISLANDS;
    key.hint =
        "let the containers share the slot's /dev/shm and its PID and IPC "
        "namespaces: with Apptainer, leave out -C, --contain, --pid and --ipc";
    if (exec->container_isolation == CONTAINER_ISOLATES_MEMORY &&
        slot->rank_count > 1)
        findings_add(
            &exec->findings, key,
            "the ranks' containers share no memory, so the ranks communicate "
            "through the network and cannot use shared memory windows");
    key.check = CHECK_NETWORK;
    key.hint = "have more TCP ports opened, and give them to --ports";
    if (mpi_config->low_port && plan->island_count > 1 &&
        mpi_config->high_port - mpi_config->low_port + 1 <
            plan->hosts[slot->host].rank_count)
        findings_add(
            &exec->findings, key,
            "TCP port range %d-%d has fewer ports than the host has ranks",
            mpi_config->low_port, mpi_config->high_port);
}

static void app_exec_set_mpi_env(struct app_exec *exec,
                                 const struct app_exec_config *config)
{
    const struct job_options *options = &config->spec->job->options;
    const struct net_config *net_config = &config->spec->net_config;
    /* The pool's TCP port range is small, and is needed only between hosts. */
    bool has_pool_ports = !options->low_port && net_config->network.count > 0;
    const struct mpi_env_config mpi_config = {
        .plan = config->spec->plan,
        .slot = &config->spec->plan->slots[config->slot->index],
        .bindings = config->spec->bindings,
        .net_config = net_config,
        .rdma = config->rdma,
        .linkage = &exec->linkage,
        .program = exec->path,
        .argv = exec->argv,
        .directory = exec->directory,
        .shared_memory = config->shared_memory,
        .job_key = job_spec_key(config->spec->job),
        .keep_going = config->spec->options.keep_going,
        .requested_fabric = options->fabric,
        .has_network_option = options->network != NULL,
        .needs_loopback = network_is_isolated(),
        .low_port = has_pool_ports ? config->slot->low_port : options->low_port,
        .high_port =
            has_pool_ports ? config->slot->high_port : options->high_port,
        .container_isolation = exec->container_isolation,
    };

    if (!config->slot->batch->find_site_mpi &&
        (mpi_env_needs_linkage(&mpi_config) || options->check ||
         exec->mentions_mpi))
        app_exec_read_linkage(exec, config);
    struct mpi_env_result result =
        mpi_env_apply(exec->environment, &mpi_config);
    exec->rdma_use = result.rdma_use;
    app_exec_check(exec, config, &mpi_config, &result);
}

static void app_exec_guess_container(struct app_exec *exec,
                                     const struct slot *slot)
{
    const struct container container = container_guess(exec->argv);

    exec->container_isolation = container.isolation;
    if (container.has_own_network)
        findings_add(
            &exec->findings,
            (struct finding_key){slot->host, CHECK_NETWORK, SEVERITY_WARNING,
                                 "if that container runs the MPI program, "
                                 "leave out --net and similar options"},
            "the command seems to start a container with its own network, from "
            "which a rank cannot reach the PMIx server or the other ranks");
}

static void app_exec_choose_buffering(struct app_exec *exec,
                                      const struct app_exec_config *config)
{
    const struct ldd_query query = {exec->path, exec->argv, exec->directory,
                                    config_loader_cache(config)};

    exec->wants_terminal =
        exec->path &&
        buffering_wants_terminal(config->spec->options.buffering,
                                 exec->linkage.program_has_mpi, &query,
                                 environment_common(exec->environment));
}

struct app_exec *app_exec_create(const struct app_exec_config *config,
                                 struct error *error)
{
    const struct world_options *options = &config->spec->options;
    static char *const no_argv[] = {NULL};
    char *wanted = path_resolve(options->directory, config->app->directory);
    struct app_exec *exec = xcalloc(1, sizeof(*exec));
    int rc = -1;

    exec->argv = config->app->argv.items ? config->app->argv.items : no_argv;
    app_exec_guess_container(exec, config->slot);
    if (app_exec_resolve_directory(
            exec, wanted, config->spec->step ? "a step" : "--wdir", error) < 0)
        goto done;
    exec->environment = environment_create(&(struct environment_config){
        .slot = config->slot,
        .plan = config->spec->plan,
        .hostfile = config->hostfile,
        .changes = &options->changes,
        .exports = &options->exports,
        .app_exports = &config->app->exports,
        .directory = wanted ? exec->directory : NULL,
        .has_cpus_per_rank = options->plan.counts.cpus_per_rank > 0,
        .restart = config->spec->job->options.restart,
        .verbose = config->spec->job->options.verbose,
    });
    if (exec->argv[0] && app_exec_find_program(exec, config, error) < 0)
        goto done;
    exec->mentions_mpi =
        exec->path && ldd_mentions_mpi(&(struct ldd_query){
                          exec->path, exec->argv, exec->directory, NULL});
    app_exec_set_mpi_env(exec, config);
    app_exec_choose_buffering(exec, config);
    /* With no program given, --check tests whether an MPI program could run. */
    if (!exec->path && exec->rdma_use == RDMA_USE_UNKNOWN)
        exec->rdma_use = RDMA_USE_BETWEEN_NODES;
    rc = 0;
done:
    free(wanted);
    if (rc < 0)
        app_exec_destroy(exec);
    return rc < 0 ? NULL : exec;
}

void app_exec_destroy(struct app_exec *exec)
{
    if (exec) {
        findings_release(&exec->findings);
        linkage_release(&exec->linkage);
        environment_destroy(exec->environment);
        free(exec->directory);
        free(exec->path);
        free(exec);
    }
}

char *app_exec_list_missing(const struct app_exec *exec)
{
    char *const argv[] = {exec->path, NULL};
    struct linkage linkage =
        ldd_run(&(struct ldd_query){exec->path, argv, exec->directory, NULL},
                NULL, environment_common(exec->environment));
    char *list = linkage.cannot_load ? strv_join(&linkage.missing) : NULL;

    linkage_release(&linkage);
    return list;
}

struct app_execs {
    const struct plan *plan;
    struct app_exec **execs; /* by app; NULL if it has no rank in this slot */
    const struct app_exec *primary;
    bool has_container;
};

static int app_execs_add(struct app_execs *app_execs,
                         struct app_exec_config config, int app,
                         struct error *error)
{
    config.app = world_spec_app(config.spec, app);

    struct app_exec *exec = app_exec_create(&config, error);
    if (!exec)
        return -1;
    app_execs->execs[app] = exec;
    app_execs->has_container |= exec->container_isolation != CONTAINER_NONE;
    if (!app_execs->primary || exec->rdma_use > app_execs->primary->rdma_use)
        app_execs->primary = exec;
    return 0;
}

struct app_execs *app_execs_create(const struct app_exec_config *config,
                                   struct error *error)
{
    const struct plan *plan = config->spec->plan;
    const struct plan_slot *slot = &plan->slots[config->slot->index];
    struct app_execs *app_execs = xcalloc(1, sizeof(*app_execs));

    app_execs->plan = plan;
    app_execs->execs =
        xcalloc((size_t)plan->app_count, sizeof(struct app_exec *));
    for (int i = 0; i < slot->rank_count; i++) {
        int app = plan->ranks[slot->ranks[i]].app;

        if (!app_execs->execs[app] &&
            app_execs_add(app_execs, *config, app, error) < 0) {
            app_execs_destroy(app_execs);
            return NULL;
        }
    }
    return app_execs;
}

void app_execs_destroy(struct app_execs *app_execs)
{
    if (!app_execs)
        return;
    for (int app = 0; app < app_execs->plan->app_count; app++)
        app_exec_destroy(app_execs->execs[app]);
    free(app_execs->execs);
    free(app_execs);
}

const struct app_exec *app_execs_find(const struct app_execs *app_execs,
                                      int rank)
{
    return app_execs->execs[app_execs->plan->ranks[rank].app];
}

const struct app_exec *app_execs_primary(const struct app_execs *app_execs)
{
    return app_execs->primary;
}

bool app_execs_has_container(const struct app_execs *app_execs)
{
    return app_execs->has_container;
}
