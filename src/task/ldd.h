/* Which MPI library will a command load?
 *
 * The program may be a wrapper, so the files that its arguments name count as
 * well, and for ldd_run() so do the programs in the sandbox. */
#ifndef PCL_TASK_LDD_H
#define PCL_TASK_LDD_H

#include <stdbool.h>

#include "base/strv.h"

/* How the names of MPI libraries begin, in every family. */
#define MPI_LIBRARY_PREFIX "libmpi"

/* All of it is borrowed. */
struct ldd_query {
    const char *path; /* of the program */
    char *const *argv;
    const char *directory; /* where it starts */
};

/* What the dynamic loader says of the program and, if that has no MPI, of the
 * first other that has.  It owns its members; a zeroed one says nothing. */
struct linkage {
    struct strv missing; /* the libraries and versions that it cannot find */
    bool cannot_load;  /* some are the program's own, which no wrapper will find
                        */
    bool lacks_mpi;    /* one of those is MPI */
    char *mpi_library; /* its path, or NULL */
    bool is_open_mpi;
    char *ucx_library; /* its path, or NULL */
    bool has_verbs;
    bool has_libfabric;
};

/* This runs the loader, with ENV.  SCRATCH may be NULL. */
struct linkage ldd_run(const struct ldd_query *query, const char *scratch,
                       const struct strv *env);
void linkage_release(struct linkage *linkage);

/* Does it seem to be linked with MPI?  This only reads the files. */
bool ldd_mentions_mpi(const struct ldd_query *query);

#endif
