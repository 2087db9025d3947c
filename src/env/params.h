/* Looks up what the user and the site have told the communication libraries: in
 * variables, under every spelling that a library accepts, and in the libraries'
 * configuration files.  A file is read when it is first needed, so a look-up
 * may block.  Private to src/env.
 *
 * An include list, such as "a,b", names the components to use; an exclude list,
 * such as "^a,b", names those not to use. */
#ifndef PCL_ENV_PARAMS_H
#define PCL_ENV_PARAMS_H

#include "env/conf_files.h"

/* The strings are borrowed from the params. */
struct param {
    const char *value; /* NULL if the parameter is not set */
    const char *name;  /* as the setting spells it, with a variable's prefix */
    const char *file;  /* NULL for a variable */
    bool is_locked;    /* the library would ignore a variable, and warn of it */
};

struct params;

/* The result has a copy of SEARCH's environment, and borrows the rest. */
struct params *params_create(const struct conf_search *search);
void params_destroy(struct params *params);

/* Return the setting that a library would use for the variable NAME. */
struct param params_find(struct params *params, const char *name);

/* Make later look-ups see the launcher's own ASSIGNMENT ("NAME=VALUE"). */
void params_update(struct params *params, const char *assignment);

/* Return NAME's value, or "" if it is not set.  The result is valid until the
 * next update. */
const char *params_get(struct params *params, const char *name);

bool params_is_from_file(struct params *params, const char *name);

/* Return whether any of the space-separated NAMES is set. */
bool params_has_any(struct params *params, const char *names);

/* Return whether NAME permits an item that begins with one of the
 * comma-separated PREFIXES.  An exclude list is checked only for the first. */
bool params_allows(struct params *params, const char *name,
                   const char *prefixes);

/* Return whether NAME has an include list with an item that begins with one of
 * the comma-separated PREFIXES. */
bool params_lists(struct params *params, const char *name,
                  const char *prefixes);

/* Append to TEXT, as " NAME=VALUE", the variables and the settings in files
 * with which the user or the site may have asked Open MPI for a component. */
void params_list_requests(struct params *params, struct buf *text);

#endif
