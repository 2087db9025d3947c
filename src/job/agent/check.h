/* Runs --check in one slot, instead of starting ranks: checks the host and the
 * program, and tests UCX by sending a message to the previous slot that has
 * ranks. */
#ifndef PCL_JOB_AGENT_CHECK_H
#define PCL_JOB_AGENT_CHECK_H

#include "job/agent/context.h"
#include "plan/findings.h"

struct checker;

/* Start the checks; call this when the PLAN arrives.  The checker borrows what
 * CONTEXT points to, and calls its progressed() when a pending test ends. */
struct checker *checker_create(const struct agent_context *context);
void checker_destroy(struct checker *checker);

bool checker_is_done(const struct checker *checker);

/* Append the body of the slot's READY message, which carries the findings. */
void checker_pack(const struct checker *checker, struct buf *out);

#endif
