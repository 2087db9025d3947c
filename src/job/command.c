#include "job/command.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/status.h"
#include "ranks/library.h"
#include "ranks/program.h"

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

/* The pool's knob always has a value, so it is the last resort: anything on
 * LD_LIBRARY_PATH would displace the MPI that the program was built for. */
static bool command_needs_site_mpi(const struct command *command,
                                   const struct slot *slot,
                                   const struct error *error)
{
    const struct library_query query = {command->path, command->argv,
                                        command->directory};

    if (!slot->scratch)
        return false;
    if (!command->path)
        return error->status == STATUS_NOT_FOUND;
    return library_is_missing(&query, slot->scratch,
                              environment_common(command->environment));
}

static int command_find_program(struct command *command,
                                const struct slot *slot, struct error *error)
{
    command_search(command, slot, error);
    char *prefix = command_needs_site_mpi(command, slot, error)
                       ? slot_site_mpi(slot)
                       : NULL;

    if (prefix)
        environment_add_mpi(command->environment, prefix);
    if (prefix && !command->path)
        command_search(command, slot, error);
    free(prefix);
    return command->path ? 0 : -1;
}

struct command *command_create(char *const *argv, const struct slot *slot,
                               const struct briefing *briefing,
                               const struct workspace *workspace,
                               const char *shared_memory, struct error *error)
{
    const struct settings *settings = &briefing->settings;
    struct command *command = xcalloc(1, sizeof(*command));

    command->argv = argv;
    if (command_resolve_directory(command, settings->directory, error) < 0)
        goto fail;
    command->environment = environment_create(&(struct environment_config){
        .slot = slot,
        .plan = briefing->plan,
        .workspace = workspace,
        .shared_memory = shared_memory,
        .exports = &settings->exports,
        .directory = settings->directory ? command->directory : NULL,
        .job_key = briefing->job_key,
        .threads_are_asked = settings->plan.share.cpus_per_rank > 0,
        .verbose = settings->verbose,
    });
    if (command_find_program(command, slot, error) < 0)
        goto fail;
    return command;
fail:
    command_destroy(command);
    return NULL;
}

void command_destroy(struct command *command)
{
    if (command) {
        environment_destroy(command->environment);
        free(command->directory);
        free(command->path);
        free(command);
    }
}

bool command_uses_mpi(const struct command *command)
{
    return library_is_linked(&(struct library_query){
        command->path, command->argv, command->directory});
}
