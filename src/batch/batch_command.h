/* Runs one of the batch system's own commands, such as condor_q, and blocks
 * until it has ended. */
#ifndef PCL_BATCH_BATCH_COMMAND_H
#define PCL_BATCH_BATCH_COMMAND_H

#include "base/buf.h"
#include "base/error.h"

/* Run ARGV for at most SECONDS, and append its stdout to OUT.  Append its
 * stderr to ERRORS, unless that is NULL.  Return 0, or -1 with ERROR set. errno
 * is then ENOENT if the command is not installed, and ETIMEDOUT if it took too
 * long. */
int batch_command_run(const char *const *argv, double seconds, struct buf *out,
                      struct buf *errors, struct error *error);

#endif
