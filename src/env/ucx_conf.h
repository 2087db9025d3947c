/* Reads UCX's configuration files, so that the launcher does not override their
 * settings with environment variables. */
#ifndef PCL_ENV_UCX_CONF_H
#define PCL_ENV_UCX_CONF_H

#include "base/strv.h"

/* Add the files' settings to SETTINGS, as NAME=VALUE.  ENV is the ranks'
 * environment, and DIRECTORY is their working directory. */
void ucx_conf_read(const struct strv *env, const char *directory,
                   struct strv *settings);

#endif
