#include "submit/submit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "submit/pool.h"
#include "submit/submit_file.h"
#include "submit/waiter.h"

/* The job gets its options as arguments.  With "getenv = true" it would also
 * inherit variables such as PCL_OPT_SLOTS, which are meant for this process. */
static void environment_drop_options(void)
{
    struct strv variables = {0};

    strv_extend(&variables, environ);
    for (size_t i = 0; i < variables.count; i++) {
        *strchrnul(variables.items[i], '=') = '\0';
        if (text_starts_with(variables.items[i], "PCL_OPT_"))
            unsetenv(variables.items[i]);
    }
    strv_release(&variables);
}

/* Choose a gang unless the pool has a dedicated scheduler.  A dry run works
 * without a pool. */
static int scheduling_choose(struct job_shape *shape, bool is_dry_run,
                             struct error *error)
{
    if (shape->scheduling != SCHEDULING_ANY)
        return 0;
    int found = pool_has_dedicated_scheduler(error);

    shape->scheduling = found > 0 ? SCHEDULING_PARALLEL : SCHEDULING_GANG;
    if (found < 0 && is_dry_run)
        log_msg("%s, so this submit file is for a gang, which needs no "
                "dedicated scheduler",
                error->text);
    return found < 0 && !is_dry_run ? -1 : 0;
}

/* Return a terminating signal that has arrived and is still blocked, or 0. */
static int signal_find_pending(void)
{
    sigset_t pending;

    sigpending(&pending);
    for (int signo = 1; signo < NSIG; signo++) {
        if (signals_is_terminating(signo) && sigismember(&pending, signo))
            return signo;
    }
    return 0;
}

static void job_announce(const struct queued_job *job,
                         const struct job_shape *shape)
{
    char *slots = job_shape_describe(shape);

    log_msg("submitted job %d, %s; its output goes to %s and %s", job->cluster,
            slots, job->output, job->error);
    free(slots);
}

static int file_submit(const struct buf *file, const struct job_shape *shape,
                       const struct submit_request *request)
{
    struct queued_job job = {0};
    struct error error = {0};
    int signo = signal_find_pending();
    int status = EXIT_SUCCESS;

    if (signo)
        return STATUS_SIGNALLED + signo;
    if (pool_submit(file, &job, &error) < 0) {
        log_error(&error);
        return error.status;
    }
    job_announce(&job, shape);
    if (request->waits)
        status = waiter_run(&job, shape);
    else
        printf("%d\n", job.cluster);
    queued_job_release(&job);
    return status;
}

int submit_run(const struct submit_request *request,
               const struct config *config)
{
    struct error error = config->config_error;
    struct job_shape shape = {0};
    struct job_command command = {0};
    struct buf file = {0};
    bool is_dry_run = config->job.dry_run;
    int status = EXIT_SUCCESS;

    environment_drop_options();
    int rc = error.status ? -1 : submit_lines_check(&request->lines, &error);
    if (rc == 0)
        rc = job_shape_compute(&shape, request, config, &error);
    if (rc == 0)
        rc = job_command_compose(&command, request, config, &error);
    if (rc == 0)
        rc = scheduling_choose(&shape, is_dry_run, &error);
    if (rc == 0)
        rc = submit_file_compose(&file, request, config, &shape, &command,
                                 &error);
    for (size_t i = 0; rc == 0 && i < command.notices.count; i++)
        log_msg("%s", command.notices.items[i]);
    if (rc == 0 && !is_dry_run)
        status = file_submit(&file, &shape, request);
    else if (rc == 0 &&
             file_write_all(STDOUT_FILENO, file.data, file.length) < 0)
        rc = error_set_errno(&error, "cannot print the submit file");
    if (rc < 0) {
        log_error(&error);
        status = error.status;
    }
    buf_release(&file);
    job_command_release(&command);
    return status;
}

void submit_request_release(struct submit_request *request)
{
    strv_release(&request->transfers);
    strv_release(&request->lines);
    strv_release(&request->options);
}
