/* Parses the launcher's command line and the PCL_OPT_ environment variables
 * into a struct config, and prints --help. */
#ifndef PCL_LAUNCHER_OPTIONS_H
#define PCL_LAUNCHER_OPTIONS_H

#include <stdbool.h>
#include <stdio.h>

#include "batch/query.h"
#include "job/proto/config.h"
#include "submit/request.h"

struct options {
    struct config config;
    int verbose_count;       /* on the command line */
    const char *queried_job; /* of --status or --stacks, or NULL; borrowed */
    enum query_kind query_kind;
    int query_count;
    struct submit_request submit;
    /* An option on the command line that needs --submit, or NULL. */
    const char *submit_option;
    bool is_step;
    bool wants_help;
    bool wants_version;
};

/* Fill in OPTIONS from the PCL_OPT_ variables and then from ARGV.  ARGV omits
 * the launcher's name, ends in NULL, and must outlive OPTIONS.  The first error
 * is stored in config.config_error and parsing continues, so that this launcher
 * can still connect to the job's other launchers and report the error.  Call
 * options_release() even after an error. */
void options_parse(struct options *options, char *const *argv);
void options_release(struct options *options);

/* Parse as options_parse() does, but for a step of a job script.  An option of
 * the whole job is an error on the command line, "-x NAME" adds nothing, and
 * the grace is negative unless it is given. */
void options_parse_step(struct options *options, char *const *argv);

void options_print_help(FILE *stream);

#endif
