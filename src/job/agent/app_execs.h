/* A command for each of the programs that one world's ranks run in this slot.
 */
#ifndef PCL_JOB_AGENT_APP_EXECS_H
#define PCL_JOB_AGENT_APP_EXECS_H

#include "job/agent/app_exec.h"

struct app_execs;

/* CONFIG's app is filled in here; the slot must have a rank.  NULL with ERROR
 * set on failure. */
struct app_execs *app_execs_create(const struct app_exec_config *config,
                                   struct error *error);
void app_execs_destroy(struct app_execs *app_execs);

/* That of RANK, one of this slot's.  Borrowed. */
const struct app_exec *app_execs_find(const struct app_execs *app_execs,
                                      int rank);

/* The one that speaks for the slot: the first of those that want RDMA most. */
const struct app_exec *app_execs_primary(const struct app_execs *app_execs);

bool app_execs_has_container(const struct app_execs *app_execs);

#endif
