/* Answers --stacks.  Queries that arrive while the stacks are being collected
 * share the answer, because a process can have only one tracer. */
#ifndef PCL_JOB_LEADER_STACK_QUERIES_H
#define PCL_JOB_LEADER_STACK_QUERIES_H

#include "batch/query.h"

struct leader;
struct stack_queries;

/* The result borrows LEADER. */
struct stack_queries *stack_queries_create(const struct leader *leader);
void stack_queries_destroy(struct stack_queries *queries);

/* Take ownership of QUERY, and finish it now or later. */
void stack_queries_add(struct stack_queries *queries, struct query *query);

#endif
