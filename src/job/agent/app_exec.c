#include "job/agent/app_exec.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "host/network.h"
#include "task/ldd.h"
#include "task/program.h"

static int command_resolve_directory(struct command *command,
                                     const char *wanted, struct error *error)
{
    char *inside = xasprintf("%s/.", wanted ? wanted : ".");

    if (access(inside, X_OK) == 0)
        command->directory = realpath(inside, NULL);
    if (!command->directory && wanted)
        error_set_errno(
            error, "--wdir needs a directory that every slot has: %s", wanted);
    else if (!command->directory)
        error_set_errno(error,
                        "cannot use the current directory, so give --wdir");
    free(inside);
    return command->directory ? 0 : -1;
}

static void command_search(struct command *command, const struct slot *slot,
                           struct error *error)
{
    const struct program_search search = {
        .name = command->argv[0],
        .path = strv_getenv(environment_common(command->environment), "PATH"),
        .directory = command->directory,
        .scratch = slot->scratch,
    };

    command->path = program_find(&search, error);
}

static void command_examine(struct command *command, const struct slot *slot)
{
    const struct ldd_query query = {command->path, command->argv,
                                    command->directory};

    linkage_release(&command->linkage);
    if (command->path)
        command->linkage = ldd_run(&query, slot->scratch,
                                   environment_common(command->environment));
}

/* The pool's knob always has a value, so it is the last resort: anything on
 * LD_LIBRARY_PATH would displace the MPI that the program was built for. */
static int command_find_program(struct command *command,
                                const struct slot *slot, struct error *error)
{
    command_search(command, slot, error);
    if (!slot->scratch)
        return command->path ? 0 : -1;
    command_examine(command, slot);
    bool needs_site_mpi = command->path ? command->linkage.lacks_mpi
                                        : error->status == STATUS_NOT_FOUND;
    char *prefix = needs_site_mpi ? slot_site_mpi(slot) : NULL;
    if (prefix) {
        environment_add_mpi(command->environment, prefix);
        if (!command->path)
            command_search(command, slot, error);
        command_examine(command, slot);
    }
    free(prefix);
    return command->path ? 0 : -1;
}

static void command_judge(struct command *command,
                          const struct command_config *config,
                          const struct mpi_env_config *mpi_config,
                          const struct mpi_env_result *result)
{
    const struct plan *plan = config->spec->plan;
    const struct plan_slot *slot = &plan->slots[config->slot->index];
    struct finding_key key = {config->slot->host, CHECK_FABRIC,
                              SEVERITY_WARNING, result->hint};

    if (result->warning &&
        (plan->island_count > 1 || mpi_config->asked_fabric != FABRIC_AUTO))
        findings_add(&command->findings, key, "%s", result->warning);
    key.check = CHECK_ISLANDS;
    key.hint =
        "let them keep the slot's /dev/shm, PIDs and IPC: with Apptainer, "
        "leave out -C, --contain, --pid and --ipc";
    if (command->container_isolation == CONTAINER_ISOLATES_MEMORY &&
        slot->rank_count > 1)
        findings_add(
            &command->findings, key,
            "the ranks' containers share no memory, so they talk through "
            "the network and can have no shared window");
    key.check = CHECK_NETWORK;
    key.hint = "have more opened, and give them to --ports";
    if (mpi_config->low_port && plan->island_count > 1 &&
        mpi_config->high_port - mpi_config->low_port + 1 <
            slot->host_rank_count)
        findings_add(&command->findings, key,
                     "ports %d-%d are fewer than the ranks",
                     mpi_config->low_port, mpi_config->high_port);
}

static void command_set_mpi_env(struct command *command,
                                const struct command_config *config)
{
    const struct settings *settings = &config->spec->settings;
    const struct net_config *net_config = &config->spec->net_config;
    /* The pool's ports are few, and are needed only between hosts. */
    bool has_pool_ports = !settings->low_port && net_config->network.count > 0;
    const struct mpi_env_config mpi_config = {
        .slot = &config->spec->plan->slots[config->slot->index],
        .net_config = net_config,
        .rdma = config->rdma,
        .linkage = &command->linkage,
        .argv = command->argv,
        .directory = command->directory,
        .asked_fabric = settings->fabric,
        .is_network_asked = settings->network != NULL,
        .needs_loopback = network_is_isolated(),
        .low_port =
            has_pool_ports ? config->slot->low_port : settings->low_port,
        .high_port =
            has_pool_ports ? config->slot->high_port : settings->high_port,
        .container_isolation = command->container_isolation,
    };

    if (mpi_env_is_unneeded(&mpi_config) && !settings->check &&
        !command->linkage.mpi_library && !command_uses_mpi(command))
        return;
    if (!config->slot->scratch)
        command_examine(command, config->slot);
    struct mpi_env_result result =
        mpi_env_apply(command->environment, &mpi_config);
    command->rdma_use = result.rdma_use;
    command_judge(command, config, &mpi_config, &result);
}

struct command *command_create(const struct command_config *config,
                               struct error *error)
{
    const struct settings *settings = &config->spec->settings;
    static char *const no_argv[] = {NULL};
    char *wanted = path_resolve(settings->directory, config->app->directory);
    struct command *command = xcalloc(1, sizeof(*command));
    int rc = -1;

    command->argv = config->app->argv.items ? config->app->argv.items : no_argv;
    command->container_isolation = container_guess(command->argv);
    if (command->container_isolation == CONTAINER_ISOLATES_NETWORK) {
        error_set(error,
                  "a rank's container must keep the host's network, since "
                  "PMIx listens on its loopback; leave out --net or its like");
        goto done;
    }
    if (command_resolve_directory(command, wanted, error) < 0)
        goto done;
    command->environment = environment_create(&(struct environment_config){
        .slot = config->slot,
        .plan = config->spec->plan,
        .hostfile = config->hostfile,
        .shared_memory = config->shared_memory,
        .exports = &settings->exports,
        .own_exports = &config->app->exports,
        .directory = wanted ? command->directory : NULL,
        .job_key = config->spec->job_key,
        .threads_are_asked = settings->plan.counts.cpus_per_rank > 0,
        .keep_going = settings->keep_going,
        .verbose = settings->verbose,
    });
    if (command->argv[0] &&
        command_find_program(command, config->slot, error) < 0)
        goto done;
    command_set_mpi_env(command, config);
    /* With no program to go by, --check asks whether an MPI one could run. */
    if (!command->path && command->rdma_use == RDMA_USE_UNKNOWN)
        command->rdma_use = RDMA_USE_BETWEEN_NODES;
    rc = 0;
done:
    free(wanted);
    if (rc < 0)
        command_destroy(command);
    return rc < 0 ? NULL : command;
}

void command_destroy(struct command *command)
{
    if (command) {
        findings_release(&command->findings);
        linkage_release(&command->linkage);
        environment_destroy(command->environment);
        free(command->directory);
        free(command->path);
        free(command);
    }
}

void command_pack_ready(const struct command *command,
                        const struct findings *more, struct buf *out)
{
    const struct findings none = {0};

    buf_pack_int(out, (int)(command ? command->rdma_use : RDMA_USE_NONE));
    findings_pack(command ? &command->findings : &none, out);
    findings_pack(more ? more : &none, out);
}

bool command_uses_mpi(const struct command *command)
{
    return ldd_mentions_mpi(
        &(struct ldd_query){command->path, command->argv, command->directory});
}

char *command_list_missing(const struct command *command)
{
    char *const argv[] = {command->path, NULL};
    struct linkage linkage =
        ldd_run(&(struct ldd_query){command->path, argv, command->directory},
                NULL, environment_common(command->environment));
    char *list = linkage.cannot_load ? strv_join(&linkage.missing) : NULL;

    linkage_release(&linkage);
    return list;
}
