/* Names the ranks that a stalled fence (a PMIx or PMI barrier) is waiting for.
 * A hang_query asks every slot for its ranks' status, and a hang_report, which
 * does no I/O, combines the replies.
 *
 * OpenPMIx passes a fence to its host only once all local members have entered
 * it.  Of several connected ranks that share a PMIx server, we therefore know
 * only that at least one has not entered. */
#ifndef PCL_JOB_LEADER_HANG_REPORT_H
#define PCL_JOB_LEADER_HANG_REPORT_H

#include "base/bitset.h"
#include "exchange/rpc.h"
#include "job/leader/planner.h"
#include "plan/plan.h"

struct hang_report;

/* The result borrows PLAN. */
struct hang_report *hang_report_create(const struct plan *plan);
void hang_report_destroy(struct hang_report *report);

/* Add the status reply of the slot INDEX.  Return 0, or -1 if it is
 * malformed. */
int hang_report_add(struct hang_report *report, int index,
                    struct reader *reply);

/* Return a description of the awaited ranks, or NULL if no rank seems to be
 * waiting.  The caller frees the result. */
char *hang_report_describe(const struct hang_report *report);

/* Add the ranks of that description to CERTAIN or, if the fence waits for only
 * some of them, to POSSIBLE. */
void hang_report_mark(const struct hang_report *report, hwloc_bitmap_t certain,
                      hwloc_bitmap_t possible);

struct hang_query;

/* AWAITED is the result of hang_report_describe(), borrowed, and may be
 * NULL. */
typedef void (*hang_query_f)(const char *awaited, void *arg);

/* Ask every slot about WORLD, which PLANNER must know.  DONE runs once all have
 * replied or a short deadline has passed.  The result borrows the arguments. */
struct hang_query *hang_query_create(struct rpc *rpc,
                                     const struct planner *planner, int world,
                                     hang_query_f done, void *arg);

/* If DONE has yet to run, it never will. */
void hang_query_destroy(struct hang_query *query);

#endif
