/* Inspects an Open MPI installation.  The launcher reads its MCA parameter
 * files so as not to override their settings with environment variables. */
#ifndef PCL_ENV_OMPI_CONF_H
#define PCL_ENV_OMPI_CONF_H

#include "base/strv.h"

/* Add the files' settings to SETTINGS, as NAME=VALUE.  LIBRARY is the path of
 * the program's libmpi, or NULL to assume the system's.  ENV is the ranks'
 * environment. */
void ompi_conf_read(const char *library, const struct strv *env,
                    struct strv *settings);

/* Return whether the Open MPI that LIBRARY belongs to has a loadable UCX
 * pml. */
bool ompi_has_ucx_component(const char *library);

#endif
