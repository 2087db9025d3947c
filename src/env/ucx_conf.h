/* UCX's configuration files, which a variable of ours would overrule. */
#ifndef PCL_ENV_UCX_CONF_H
#define PCL_ENV_UCX_CONF_H

#include "base/strv.h"

/* Append their settings to SETTINGS, as NAME=VALUE.  ENV is the ranks', and
 * DIRECTORY where they start. */
void ucx_conf_read(const struct strv *env, const char *directory,
                   struct strv *settings);

#endif
