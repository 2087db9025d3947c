/* The launcher's entry point: parses the options and runs this slot's part of
 * the job.  The launcher also executes itself under the name UCX_PROBE_NAME, to
 * query UCX in a separate process. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/signals.h"
#include "batch/slurm.h"
#include "host/ucx_probe_main.h"
#include "job/job.h"
#include "options.h"

/* Open /dev/null on stdin, stdout or stderr if it is closed.  Otherwise the
 * next socket would get that number, and be used as the standard stream. */
static void open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

int main(int argc, char **argv)
{
    struct options options;
    int status = EXIT_SUCCESS;

    if (argc > 0 && strcmp(argv[0], UCX_PROBE_NAME) == 0)
        return ucx_probe_main(argv + 1);
    signals_block();
    open_standard_descriptors();
    slurm_restore_arguments(argv);
    options_parse(&options, argv + (argc > 0));
    if (options.wants_help)
        options_print_help(stdout);
    else if (options.wants_version)
        puts(PACKAGE_STRING);
    else
        status = job_run(&options.config);
    options_release(&options);
    return status;
}
