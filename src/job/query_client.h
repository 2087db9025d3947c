/* The command behind --status and --stacks: finds a job, asks its launcher, and
 * prints the answer. */
#ifndef PCL_JOB_QUERY_CLIENT_H
#define PCL_JOB_QUERY_CLIENT_H

#include "batch/query.h"

/* Ask JOB, as the user has typed it, and return the exit status. */
int query_client_run(const char *job, enum query_kind kind, bool json);

#endif
