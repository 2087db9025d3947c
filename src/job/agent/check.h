/* Runs --check in one slot, instead of starting ranks: checks the host and the
 * program, and tests UCX by sending a message to the previous slot that has
 * ranks. */
#ifndef PCL_JOB_AGENT_CHECK_H
#define PCL_JOB_AGENT_CHECK_H

#include "job/agent/context.h"
#include "plan/findings.h"

struct checker;

/* Start the checks for the world of SPEC.  The result borrows the arguments,
 * and calls CONTEXT's progressed() when it is done.  Destroy CONTEXT's worker
 * before it. */
struct checker *checker_create(const struct agent_context *context,
                               const struct world_spec *spec);
void checker_destroy(struct checker *checker);

/* Stop the checks, because the job is ending. */
void checker_close(struct checker *checker);

bool checker_is_done(const struct checker *checker);

/* Fill in the findings of READY, which borrows them. */
void checker_describe(const struct checker *checker, struct ready_msg *ready);

#endif
