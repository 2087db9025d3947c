/* Find the program, and make sure that it can run, before any rank starts. */
#ifndef PCL_TASK_PROGRAM_H
#define PCL_TASK_PROGRAM_H

#include "base/error.h"

struct program_search {
    const char *name;      /* as the user gave it */
    const char *path;      /* the ranks' PATH, or NULL */
    const char *directory; /* where the ranks start; absolute */
    const char *scratch;   /* HTCondor's sandbox, or NULL */
};

/* Returns the program's path, valid from any directory, which the caller
 * frees; or NULL with ERROR set, its status 126 or 127.
 *
 * Under HTCondor a bare name is sought in the sandbox first, and a program
 * there is made executable, since file transfer may drop the permission. */
char *program_find(const struct program_search *search, struct error *error);

#endif
