/* Which MPI library will a command load?
 *
 * The program may be a wrapper, so the files that its arguments name count as
 * well, and for library_is_missing() so do the programs in the sandbox. */
#ifndef PCL_RANKS_LIBRARY_H
#define PCL_RANKS_LIBRARY_H

#include <stdbool.h>

#include "base/strv.h"

/* How the names of MPI libraries begin, in every family. */
#define LIBRARY_MPI_PREFIX "libmpi"

/* All of it is borrowed. */
struct library_query {
    const char *path; /* of the program */
    char *const *argv;
    const char *directory; /* where it starts */
};

/* Does it need an MPI library that the dynamic loader cannot find with ENV?
 * This runs the loader. */
bool library_is_missing(const struct library_query *query, const char *scratch,
                        const struct strv *env);

/* Does it seem to be linked with MPI?  This only reads the files. */
bool library_is_linked(const struct library_query *query);

#endif
