/* The launcher's entry point: parses the options and runs this slot's part of
 * the job.  Within a job script it asks for a step instead, under its own name
 * or another launcher's.  It also executes itself under the names
 * UCX_PROBE_NAME and UNWINDER_NAME, to query UCX and to unwind stacks in
 * separate processes. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/signals.h"
#include "batch/slurm.h"
#include "host/ucx_probe_main.h"
#include "job/job.h"
#include "job/query_client.h"
#include "job/step_client.h"
#include "options.h"
#include "stack/unwinder.h"
#include "step_options.h"
#include "submit/submit.h"

/* Open /dev/null on stdin, stdout or stderr if it is closed.  Otherwise the
 * next socket would get that number, and be used as the standard stream. */
static void open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

/* A job that a rank submits may inherit these variables, but not that file. */
static bool process_is_in_rank(void)
{
    const char *hostfile = getenv("PCL_HOSTFILE");

    return getenv("PCL_RANK") && hostfile && access(hostfile, F_OK) == 0;
}

/* FD is the socket to the script's launcher, or -1. */
static int step_main(const char *name, char *const *argv, int fd)
{
    struct step_request request = {0};
    int status = EXIT_SUCCESS;
    bool has_step = step_options_parse(name, argv, &request, &status);

    if (has_step && fd < 0)
        log_msg("%s cannot start a step %s; call " PACKAGE_NAME
                " by that name to run a world here",
                name,
                process_is_in_rank() ? "from within a rank"
                                     : "outside a job script");
    if (has_step)
        status = fd < 0 ? STATUS_LAUNCH_FAILED : step_client_run(fd, &request);
    step_request_release(&request);
    return status;
}

static int query_main(const struct options *options)
{
    const struct error *error = &options->config.config_error;

    if (!error->status)
        return query_client_run(options->queried_job, options->query_kind,
                                options->config.json);
    log_error(error);
    return error->status;
}

/* The other slots will not join a launcher that a rank starts, so it runs a
 * world in its own slot.  A step might wait for ever for the rank's own CPUs.
 */
static int launcher_main(char *const *argv)
{
    struct options options;
    int status = EXIT_SUCCESS;

    options_parse(&options, argv);
    struct slot_request *slot = &options.config.slot;
    bool names_slots =
        slot->local || slot->local_slot_count || slot->count || slot->topology;
    bool is_in_rank = process_is_in_rank();
    int fd = getenv("PCL_MPIRUN") && !names_slots && !is_in_rank &&
                     !options.wants_help && !options.wants_version &&
                     !options.queried_job
                 ? step_client_connect()
                 : -1;

    slot->local |= is_in_rank && !names_slots;
    if (options.wants_help)
        options_print_help(stdout);
    else if (options.wants_version)
        puts(PACKAGE_STRING);
    else if (options.submit.is_wanted)
        status = submit_run(&options.submit, &options.config);
    else if (options.queried_job)
        status = query_main(&options);
    else if (fd >= 0)
        status = step_main(PACKAGE_NAME, argv, fd);
    else
        status = job_run(&options.config);
    options_release(&options);
    return status;
}

int main(int argc, char **argv)
{
    const char *name = argc > 0 ? basename(argv[0]) : PACKAGE_NAME;

    if (strcmp(name, UCX_PROBE_NAME) == 0)
        return ucx_probe_main(argv + 1);
    if (strcmp(name, UNWINDER_NAME) == 0)
        return unwinder_main(argv + 1);
    signals_block();
    open_standard_descriptors();
    if (step_options_know_tool(name)) {
        int fd = process_is_in_rank() ? -1 : step_client_connect();

        /* Outside a script, a user's own link is the launcher by any name. */
        if (fd >= 0 || step_client_is_script_command())
            return step_main(name, argv + 1, fd);
    }
    slurm_restore_arguments(argv);
    return launcher_main(argv + (argc > 0));
}
