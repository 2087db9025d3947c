/* A slot's part in --check, in place of its crew: it looks at its host and its
 * program, and has UCX send a message to the previous slot that has ranks. */
#ifndef PCL_JOB_AGENT_CHECK_H
#define PCL_JOB_AGENT_CHECK_H

#include "job/agent/context.h"
#include "plan/findings.h"

struct checker;

/* Create it as the PLAN arrives.  It borrows what CONFIG points to, and calls
 * its progressed(). */
struct checker *checker_create(const struct agent_context *config);
void checker_destroy(struct checker *checker);

bool checker_is_done(const struct checker *checker);

/* Append the body of its READY. */
void checker_pack(const struct checker *checker, struct buf *out);

#endif
