/* Finds where a library that a program opens at run time is installed, which
 * the dynamic loader's listing does not show.  Open MPI opens UCX and libfabric
 * in that way, and Python opens MPI.  These functions may block. */
#ifndef PCL_ENV_LIBRARY_PATH_H
#define PCL_ENV_LIBRARY_PATH_H

#include "base/strv.h"

/* Return the path at which the ELF file OBJECT would find the library NAME
 * through its own search path or the LD_LIBRARY_PATH of ENV, or NULL if it is
 * left to the system's directories.  OBJECT may be NULL.  The caller frees the
 * result. */
char *library_find(const char *name, const char *object,
                   const struct strv *env);

/* Return the directory of LIBRARY, with symbolic links resolved, or /usr/lib if
 * LIBRARY is NULL or missing.  The caller frees the result. */
char *library_directory(const char *library);

/* Return the path of a loadable COMPONENT, such as "pml_ucx", of the Open MPI
 * whose libmpi is LIBRARY, or NULL.  The caller frees the result. */
char *library_find_component(const char *library, const char *component);

#endif
