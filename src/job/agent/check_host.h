/* The checks of --check that only inspect this host: the open-file limit,
 * TMPDIR, /dev/shm, HCAs, GPUs and GPUDirect RDMA. */
#ifndef PCL_JOB_AGENT_CHECK_HOST_H
#define PCL_JOB_AGENT_CHECK_HOST_H

#include "job/agent/context.h"
#include "plan/findings.h"

/* Add the results to FINDINGS.  The slot must have ranks. */
void check_host(const struct agent_context *context, const struct plan *plan,
                struct findings *findings);

#endif
