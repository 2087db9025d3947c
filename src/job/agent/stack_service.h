/* Answers RPC_STACKS with the stacks of the ranks in this slot and in the slots
 * below it in the mesh.  Each slot folds its children's replies into its own,
 * so a reply grows with the number of distinct stacks, and not with the job.
 *
 * The request has the step, or 0 for all, and the milliseconds within which to
 * reply.  The reply is a packed stack_set. */
#ifndef PCL_JOB_AGENT_STACK_SERVICE_H
#define PCL_JOB_AGENT_STACK_SERVICE_H

#include "world/world_table.h"

struct stack_service;

/* Return the PID of the job script, or 0 if none is running in this slot. */
typedef pid_t (*script_pid_f)(void *arg);

/* The result borrows WORLD_TABLE. */
struct stack_service *
stack_service_create(const struct world_table *world_table,
                     script_pid_f script_pid, void *arg);
void stack_service_destroy(struct stack_service *service);

#endif
