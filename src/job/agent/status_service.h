/* Answers RPC_SLOT_STATUS (proto/slot_status.h).  The worker measures the ranks
 * twice, a moment apart, to tell those that compute from those that do not. */
#ifndef PCL_JOB_AGENT_STATUS_SERVICE_H
#define PCL_JOB_AGENT_STATUS_SERVICE_H

#include "job/agent/context.h"
#include "job/agent/stack_service.h"

struct status_service;

/* The result borrows the arguments.  Destroy the context's worker before it. */
struct status_service *
status_service_create(const struct agent_context *context,
                      const struct world_table *world_table,
                      script_pid_f script_pid, void *arg);
void status_service_destroy(struct status_service *service);

#endif
