/* Reads the configuration files of the communication libraries, in every place
 * where each library looks for them.  The libraries prefer a variable to a
 * file, so a variable of the launcher's would hide the file's setting. */
#ifndef PCL_ENV_CONF_FILES_H
#define PCL_ENV_CONF_FILES_H

#include <stdbool.h>

#include "base/strv.h"

enum conf_kind {
    CONF_OPEN_MPI,
    CONF_OPEN_MPI_OVERRIDE, /* Open MPI prefers this file to a variable */
    CONF_UCX,
    CONF_LIBFABRIC,
    CONF_PSM3,
    CONF_NCCL,
    CONF_MVAPICH2,
    CONF_MVAPICH,
    CONF_KIND_COUNT,
};

/* What the places of the files depend on.  The pointers are borrowed, and the
 * paths of the program and its libraries are NULL if they are unknown. */
struct conf_search {
    const struct strv *env; /* the ranks' */
    const char *directory;  /* the ranks' working directory */
    const char *program;
    const char *mpi_library;
    const char *ucx_library;
    bool has_own_mpi; /* a container's image has the MPI, and not the host */
};

/* The settings, under the names of the variables that are equivalent to them.
 * The struct owns its lists. */
struct conf {
    struct strv values; /* NAME=VALUE */
    struct strv files;  /* NAME=PATH */
};

/* Return the settings in the files of KIND, which the caller releases.  This
 * may block. */
struct conf conf_read(enum conf_kind kind, const struct conf_search *search);
void conf_release(struct conf *conf);

#endif
