/* The findings of --check that need no more than a look, for exam.c. */
#ifndef PCL_JOB_AGENT_CHECK_HOST_H
#define PCL_JOB_AGENT_CHECK_HOST_H

#include "job/agent/context.h"
#include "plan/findings.h"

/* For a slot that has ranks. */
void check_host(const struct agent_context *config, struct findings *findings);

#endif
