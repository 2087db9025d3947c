/* The table of ranks in the text of --status, and how it writes amounts. */
#ifndef PCL_JOB_LEADER_STATUS_TABLE_H
#define PCL_JOB_LEADER_STATUS_TABLE_H

#include "job/leader/job_status.h"

/* Append a row for each set of ranks that are alike, the odd ones first. */
void status_table_print(const struct job_status *status, struct buf *out);

/* Append a time as H:MM:SS or M:SS. */
void duration_print(double seconds, struct buf *out);

const char *activity_name(enum rank_activity activity);

#endif
