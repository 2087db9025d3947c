/* Finds the ranks' executable and checks that it can run, so that errors are
 * reported before any rank starts. */
#ifndef PCL_TASK_PROGRAM_H
#define PCL_TASK_PROGRAM_H

#include "base/error.h"
#include "base/strv.h"

struct program_search {
    const char *name;      /* as the user gave it */
    const char *path;      /* the ranks' PATH, or NULL */
    const char *directory; /* the ranks' working directory; absolute */
    const char *scratch;   /* HTCondor's scratch directory, or NULL */
};

/* Return the program's absolute path, which the caller frees.  On failure,
 * return NULL with ERROR set and its status 126 or 127.
 *
 * Under HTCondor, the working and scratch directories are searched before PATH.
 * A program in the scratch directory is made executable, because file transfer
 * may drop the permission. */
char *program_find(const struct program_search *search, struct error *error);

/* Do the same for a job script, whose command line is ARGV.  A file in the
 * working directory comes first, and as with sbatch it need not be executable.
 * The result is then its interpreter, which is also put at the start of ARGV.
 */
char *program_find_script(const struct program_search *search,
                          struct strv *argv, struct error *error);

#endif
