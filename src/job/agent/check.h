/* A slot's part in --check, in place of its crew: it looks at its host and its
 * program, and has UCX send a message to the previous slot that has ranks. */
#ifndef PCL_JOB_AGENT_CHECK_H
#define PCL_JOB_AGENT_CHECK_H

#include "job/agent/context.h"
#include "plan/findings.h"

struct exam;

/* Create it as the PLAN arrives.  It borrows what CONFIG points to, and calls
 * its progressed(). */
struct exam *exam_create(const struct stage *config);
void exam_destroy(struct exam *exam);

bool exam_is_done(const struct exam *exam);

/* Append the body of its READY. */
void exam_pack(const struct exam *exam, struct buf *out);

#endif
