/* The small map of a host, for chart_text.c. */
#ifndef PCL_PLAN_DISPLAY_MAP_H
#define PCL_PLAN_DISPLAY_MAP_H

#include "plan/placement.h"

/* Append a line for each NUMA node: its CPUs, a character for each core that
 * says who is pinned there, and the devices next to it. */
void display_draw_map(const struct placement *placement,
                      const struct placement_host *host, struct buf *out);

#endif
