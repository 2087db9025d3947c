/* Runs a short-lived program and captures its output, blocking the caller. */
#ifndef PCL_BASE_CAPTURE_H
#define PCL_BASE_CAPTURE_H

#include "base/buf.h"

/* Run the program at ARGV[0], without a shell, and append its stdout to OUT,
 * and also its stderr if WITH_STDERR is set.  The program is killed if its
 * output takes more than five seconds or reaches 1 MiB.  Return 0 if it exited
 * with status 0, and -1 otherwise. */
int capture_output(char *const *argv, char *const *env, bool with_stderr,
                   struct buf *out);

struct capture_request {
    char *const *argv; /* a name without a slash is looked up in PATH */
    char *const *env;
    double seconds;
    size_t output_max;
};

/* Do the same with other limits, and append stderr to ERRORS.  After a failure,
 * errno is ENOENT if there is no such program, and ETIMEDOUT if it was killed
 * for taking too long. */
int capture_command(const struct capture_request *request, struct buf *out,
                    struct buf *errors);

#endif
