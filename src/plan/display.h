/* The placement, for --dry-run and --report.  The caller frees the text. */
#ifndef PCL_PLAN_DISPLAY_H
#define PCL_PLAN_DISPLAY_H

#include "plan/placement.h"

/* For each host a map, a table of its ranks, and the reasons. */
char *display_as_text(const struct placement *placement);

/* One object; the manual page has its fields.  NULL if this build has no JSON
 * library. */
char *display_as_json(const struct placement *placement);

#endif
