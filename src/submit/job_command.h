/* Turns the launcher's command line into that of a submitted job's launchers,
 * and finds the files that it names. */
#ifndef PCL_SUBMIT_JOB_COMMAND_H
#define PCL_SUBMIT_JOB_COMMAND_H

#include "job/proto/config.h"
#include "submit/request.h"

/* The struct owns its members. */
struct job_command {
    struct strv arguments; /* of the launcher */
    struct strv inputs;    /* for transfer_input_files */
    char *stdin_path;      /* or NULL */
    bool transfers_files;
    struct strv notices; /* for the user */
};

/* Fill in the zeroed COMMAND, which the caller releases even after a failure.
 * Return 0, or -1 with ERROR set. */
int job_command_compose(struct job_command *command,
                        const struct submit_request *request,
                        const struct config *config, struct error *error);
void job_command_release(struct job_command *command);

#endif
