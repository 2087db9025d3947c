/* Answers --status: takes a snapshot (job_status.h) of what the leader knows,
 * and asks the slots for the rest.  Queries that arrive meanwhile share it. */
#ifndef PCL_JOB_LEADER_STATUS_QUERIES_H
#define PCL_JOB_LEADER_STATUS_QUERIES_H

#include "batch/query.h"

struct leader;
struct status_queries;

/* The result borrows LEADER. */
struct status_queries *status_queries_create(const struct leader *leader);
void status_queries_destroy(struct status_queries *queries);

/* Take ownership of QUERY, and finish it within 8 s, whatever the slots do. */
void status_queries_add(struct status_queries *queries, struct query *query);

#endif
