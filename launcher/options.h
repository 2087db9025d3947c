/* The command line, and the PCL_OPT_ variables that stand in for it. */
#ifndef PCL_LAUNCHER_OPTIONS_H
#define PCL_LAUNCHER_OPTIONS_H

#include <stdbool.h>
#include <stdio.h>

#include "job/proto/config.h"

struct options {
    struct config config;
    bool wants_help;
    bool wants_version;
};

/* ARGV, without the launcher's name, ends in NULL and is borrowed.  The first
 * mistake goes into config.refusal and parsing goes on, so that the slot can
 * still find the others and tell them. */
void options_parse(struct options *options, char *const *argv);
void options_release(struct options *options);

void options_print_help(FILE *stream);

#endif
