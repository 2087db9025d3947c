/* Open MPI's configuration files, which a variable of ours would overrule. */
#ifndef PCL_ENV_OMPI_CONF_H
#define PCL_ENV_OMPI_CONF_H

#include "base/strv.h"

/* Set in SETTINGS what they say, as NAME=VALUE.  LIBRARY is the path of the
 * program's libmpi, or NULL to assume the system's.  ENV is the ranks'. */
void ompi_conf_read(const char *library, const struct strv *env,
                    struct strv *settings);

/* Does the Open MPI of LIBRARY have a loadable component for UCX? */
bool ompi_has_ucx_component(const char *library);

#endif
