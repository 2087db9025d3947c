/* Tells from the NAME of a mapped file, without its directory, whose code it
 * holds. */
#ifndef PCL_HOST_LIBRARIES_H
#define PCL_HOST_LIBRARIES_H

#include <stdbool.h>

/* An MPI library, or one that it uses to communicate. */
bool library_is_mpi(const char *name);

/* The C library, the loader, libevent or the kernel's vDSO. */
bool library_is_system(const char *name);

#endif
