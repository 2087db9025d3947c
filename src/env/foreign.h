/* Recognizes the environment variables with which other launchers and batch
 * systems describe their own processes.  A job inherits them through
 * 'getenv = true', from the batch job in which a glidein runs, or from a nested
 * launch, and its MPI library would take them to describe its ranks.
 *
 * Variables that configure those systems, such as SLURM_CONF or OMPI_MCA_btl,
 * are not foreign. */
#ifndef PCL_ENV_FOREIGN_H
#define PCL_ENV_FOREIGN_H

#include <stdbool.h>

#include "base/strv.h"

/* What a foreign variable describes. */
enum foreign_kind {
    FOREIGN_PROCESS, /* a process that a launcher has started, or its server */
    FOREIGN_JOB,     /* a batch job, with its nodes and tasks */
};

/* Return whether ASSIGNMENT ("NAME=VALUE") is of KIND in any environment. */
bool foreign_is_certain(const char *assignment, enum foreign_kind kind);

/* Append to NAMES the names of the variables of KIND in ENV, a NULL-terminated
 * array.  A name that a user may also choose, such as MASTER_ADDR, is listed
 * only if ENV shows that the other system has been at work. */
void foreign_list(char *const *env, enum foreign_kind kind, struct strv *names);

#endif
