/* Finds the MPI library that a command will load, in the way that ldd does.
 *
 * The program may be a wrapper, so the files named by its arguments are
 * examined too.  ldd_run() also examines the programs in HTCondor's scratch
 * directory. */
#ifndef PCL_TASK_LDD_H
#define PCL_TASK_LDD_H

#include <stdbool.h>

#include "base/strv.h"

/* The library names of all MPI implementations begin with this prefix. */
#define MPI_LIBRARY_PREFIX "libmpi"

/* The command to examine.  All pointers are borrowed. */
struct ldd_query {
    const char *path; /* the program's path */
    char *const *argv;
    const char *directory; /* the command's working directory */
    /* The loader's earlier listings, for a job that starts many worlds.  It is
     * updated, and may be NULL. */
    struct strv *cache;
};

/* What the dynamic loader reports for the program and, if the program does not
 * link MPI, for the first other examined file that does.  The struct owns its
 * fields.  A zeroed struct means that nothing is known. */
struct linkage {
    /* The libraries and symbol versions that the loader cannot find. */
    struct strv missing;
    /* The program itself lacks a library, so no wrapper can supply the path. */
    bool cannot_load;
    bool lacks_mpi;       /* an MPI library is among the missing */
    char *mpi_library;    /* the library's path, or NULL */
    bool program_has_mpi; /* the program itself links MPI, even indirectly */
    bool is_open_mpi;
    char *ucx_library; /* the library's path, or NULL */
    bool has_verbs;
    bool has_libfabric;
};

/* Run the dynamic loader in the environment ENV, and block until it is done.
 * SCRATCH is the scratch directory, or NULL.  The caller frees the result with
 * linkage_release(). */
struct linkage ldd_run(const struct ldd_query *query, const char *scratch,
                       const struct strv *env);
void linkage_release(struct linkage *linkage);

/* Return true if the command appears to be linked with MPI.  This only searches
 * the files for a library name, and runs nothing. */
bool ldd_mentions_mpi(const struct ldd_query *query);

#endif
