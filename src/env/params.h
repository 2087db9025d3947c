/* Sets variables for MPI libraries without overruling the user's variables or
 * anyone's configuration files.  Private to src/ranks. */
#ifndef PCL_ENV_PARAMS_H
#define PCL_ENV_PARAMS_H

#include "env/environment.h"

/* It borrows the environment, and owns the rest. */
struct params {
    struct environment *environment;
    struct strv mca_files; /* NAME=VALUE */
    struct strv ucx_files;
};

/* LIBRARY is as for ompi_conf_read(), and DIRECTORY where the ranks start. */
struct params params_open(struct environment *environment, const char *library,
                          const char *directory);
void params_close(struct params *params);

/* NAME's value for the ranks: a variable's or, for Open MPI's and UCX's names,
 * a file's.  Empty if there is none. */
const char *params_get(const struct params *params, const char *name);

bool params_is_from_file(const struct params *params, const char *name);

/* Set NAME unless it has a value. */
void params_default(const struct params *params, const char *name,
                    const char *value, const char *why);

/* Likewise, for an option that asks for it.  That overrules a file's list of
 * what not to use, as distributions ship them. */
void params_override_file(const struct params *params, const char *name,
                          const char *value, const char *why);

/* Add ITEMS to NAME's list of what not to use, unless it lists what to use. */
void params_exclude(const struct params *params, const char *name,
                    const char *items, const char *why);

/* Does NAME's list, of either kind, leave room for an item that begins with one
 * of the PREFIXES?  A list of what not to use must name the first. */
bool params_allows(const struct params *params, const char *name,
                   const char *prefixes);

/* Is it a list of what to use, and has such an item? */
bool params_lists(const struct params *params, const char *name,
                  const char *prefixes);

#endif
