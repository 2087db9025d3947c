/* Who is holding up a fence?  Each slot says where its ranks stand, and the
 * lead puts the answers together.  No I/O.
 *
 * OpenPMIx tells its host of a fence only once all local members have entered
 * it.  Of several connected ranks in one island, we can therefore say only that
 * at least one has not. */
#ifndef PCL_JOB_LEADER_HANG_REPORT_H
#define PCL_JOB_LEADER_HANG_REPORT_H

#include "base/buf.h"
#include "job/leader/world_monitor.h"
#include "plan/plan.h"

struct hang_report;

/* Borrows PLAN. */
struct hang_report *hang_report_create(const struct plan *plan);
void hang_report_destroy(struct hang_report *report);

/* Take in the answer of the slot INDEX.  -1 if it is malformed. */
int hang_report_add(struct hang_report *report, int index,
                    struct reader *reply);

/* Who is awaited, in words, or NULL if no one seems to wait.  The caller
 * frees it. */
char *hang_report_describe(const struct hang_report *report);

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
