/* What --submit needs to know of the command line, beyond its struct config. */
#ifndef PCL_SUBMIT_REQUEST_H
#define PCL_SUBMIT_REQUEST_H

#include <stdbool.h>

#include "base/strv.h"

/* The struct owns its members. */
struct submit_request {
    bool is_wanted;        /* --submit */
    bool waits;            /* --wait */
    struct strv transfers; /* --transfer */
    struct strv lines;     /* --submit-line */
    /* The options that the job's launchers get unchanged, with their values,
     * whether they came from the command line or from PCL_OPT_ variables. */
    struct strv options;
};

#endif
