/* The lead takes a census of one world: it asks every slot, and waits a moment
 * for the answers. */
#ifndef PCL_JOB_LEADER_HANG_QUERY_H
#define PCL_JOB_LEADER_HANG_QUERY_H

#include "job/leader/world_monitor.h"

struct hang_query;

/* AWAITED is from hang_report_describe(), and borrowed. */
typedef void (*hang_query_f)(const char *awaited, void *arg);

/* Borrows its arguments. */
struct hang_query *hang_query_create(struct event_base *loop, struct mesh *mesh,
                                     const struct world_monitor *world_monitor,
                                     hang_query_f done, void *arg);
void hang_query_destroy(struct hang_query *query);

/* Unless one is under way.  Either way the callback follows. */
void hang_query_begin(struct hang_query *query, int world);

/* Take SLOT's COUNTED.  -1 if it is malformed. */
int hang_query_add(struct hang_query *query, int slot, struct reader *reply);

#endif
