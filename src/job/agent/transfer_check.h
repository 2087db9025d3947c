/* Warns of what HTCondor's file transfer may do to the files that this slot
 * returns by itself. */
#ifndef PCL_JOB_AGENT_TRANSFER_CHECK_H
#define PCL_JOB_AGENT_TRANSFER_CHECK_H

#include "job/agent/context.h"

/* Send the leader the notices that apply, once the ranks have ended. */
void transfer_check(const struct agent_context *context);

#endif
