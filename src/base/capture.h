/* Ask a short-lived program a question. */
#ifndef PCL_BASE_CAPTURE_H
#define PCL_BASE_CAPTURE_H

#include "base/buf.h"

/* Run the program at ARGV[0], with no shell, and append its standard output
 * to OUT, and WITH_ERRORS its standard error.  Blocks for five seconds at most.
 * Returns 0 if the program exited 0, else -1. */
int capture_output(char *const *argv, char *const *env, bool with_errors,
                   struct buf *out);

#endif
