/* Formats every rank's CPUs, GPUs and NICs for --dry-run and --report. */
#ifndef PCL_PLAN_DISPLAY_H
#define PCL_PLAN_DISPLAY_H

#include "plan/placement.h"

/* Return, for each host, a map of its cores, a table of its ranks, and the
 * reason for each choice.  The caller frees the result. */
char *display_as_text(const struct placement *placement);

/* Return one JSON object, whose fields the manual page describes, or NULL in a
 * build without Jansson.  The caller frees the result. */
char *display_as_json(const struct placement *placement);

#endif
