/* Who is holding up a fence?  Each slot says where its ranks stand, and the
 * lead puts the answers together.  No I/O.
 *
 * OpenPMIx tells its host of a fence only once all local members have entered
 * it.  Of several connected ranks in one island, we can therefore say only that
 * at least one has not. */
#ifndef PCL_JOB_LEADER_HANG_REPORT_H
#define PCL_JOB_LEADER_HANG_REPORT_H

#include "base/buf.h"
#include "plan/plan.h"
#include "world/world.h"

struct hang_report;

/* Append the answer of WORLD's slot. */
void rank_status_pack(const struct world *world, struct buf *out);

/* Have ranks of WORLD's slot been waiting since before the time CUTOFF?
 * FIRST_CONNECTION is when the first of them connected, or 0. */
bool rank_status_is_stalled(const struct world *world, double first_connection,
                            double cutoff);

/* Borrows PLAN. */
struct hang_report *hang_report_create(const struct plan *plan);
void hang_report_destroy(struct hang_report *report);

/* Take in the answer of the slot INDEX.  -1 if it is malformed. */
int hang_report_add(struct hang_report *report, int index,
                    struct reader *reply);

/* Who is awaited, in words, or NULL if no one seems to wait.  The caller
 * frees it. */
char *hang_report_describe(const struct hang_report *report);

#endif
