/* Answers the queries of the job's owner, --status and --stacks, whichever
 * channel they come through. */
#ifndef PCL_JOB_LEADER_LEADER_QUERIES_H
#define PCL_JOB_LEADER_LEADER_QUERIES_H

struct leader;
struct leader_queries;

/* The result borrows LEADER, and must be destroyed before the leader's other
 * parts. */
struct leader_queries *leader_queries_create(struct leader *leader);
void leader_queries_destroy(struct leader_queries *queries);

#endif
