/* UCX's configuration files, which a variable of ours would overrule. */
#ifndef PCL_HOST_UCX_H
#define PCL_HOST_UCX_H

#include "base/strv.h"

/* Append their settings to SETTINGS, as NAME=VALUE.  ENV is the ranks', and
 * DIRECTORY where they start. */
void ucx_read_files(const struct strv *env, const char *directory,
                    struct strv *settings);

#endif
