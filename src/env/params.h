/* Reads and sets the parameters of MPI libraries (MCA, UCX and others) in the
 * ranks' environment, without overriding the user's variables or any
 * configuration file.  Private to src/env.
 *
 * An include list, such as "a,b", names the components to use; an exclude list,
 * such as "^a,b", names those not to use.  WHY is the reason that -v prints. */
#ifndef PCL_ENV_PARAMS_H
#define PCL_ENV_PARAMS_H

#include "env/environment.h"

/* The structure borrows the environment, and owns the rest. */
struct params {
    struct environment *environment;
    struct strv mca_files; /* NAME=VALUE, from the configuration files */
    struct strv ucx_files;
};

/* Read the configuration files.  LIBRARY is as for ompi_conf_read(), and
 * DIRECTORY is the ranks' working directory. */
struct params params_open(struct environment *environment, const char *library,
                          const char *directory);
void params_close(struct params *params);

/* Return the value that NAME has for the ranks: from their environment or else,
 * for Open MPI and UCX, from a configuration file.  The result is borrowed, and
 * is "" if NAME is not set. */
const char *params_get(const struct params *params, const char *name);

bool params_is_from_file(const struct params *params, const char *name);

/* Set NAME, unless a variable or a file already sets it. */
void params_default(const struct params *params, const char *name,
                    const char *value, const char *why);

/* Set NAME as params_default() does, but also override an exclude list in a
 * file, such as distributions ship.  Use this when an option requests VALUE. */
void params_override_file(const struct params *params, const char *name,
                          const char *value, const char *why);

/* Add ITEMS to NAME's exclude list, unless NAME has an include list. */
void params_exclude(const struct params *params, const char *name,
                    const char *items, const char *why);

/* Return whether NAME permits an item that begins with one of the
 * comma-separated PREFIXES.  An exclude list is checked only for the first. */
bool params_allows(const struct params *params, const char *name,
                   const char *prefixes);

/* Return whether NAME has an include list with an item that begins with one of
 * the comma-separated PREFIXES. */
bool params_lists(const struct params *params, const char *name,
                  const char *prefixes);

#endif
