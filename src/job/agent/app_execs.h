/* A command for each of the programs that one world's ranks run in this slot.
 */
#ifndef PCL_JOB_AGENT_APP_EXECS_H
#define PCL_JOB_AGENT_APP_EXECS_H

#include "job/agent/app_exec.h"

struct repertory;

/* CONFIG's app is filled in here; the slot must have a rank.  NULL with ERROR
 * set on failure. */
struct repertory *repertory_create(const struct command_config *config,
                                   struct error *error);
void repertory_destroy(struct repertory *repertory);

/* That of RANK, one of this slot's.  Borrowed. */
const struct command *repertory_command_of(const struct repertory *repertory,
                                           int rank);

/* The one that speaks for the slot: the first of those that want RDMA most. */
const struct command *repertory_chief(const struct repertory *repertory);

bool repertory_has_container(const struct repertory *repertory);

#endif
