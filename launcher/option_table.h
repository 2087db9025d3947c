/* The table of the launcher's command-line options: each option's spellings,
 * its setter and its --help text.  The parser, the PCL_OPT_ variables, --help
 * and the suggestions for mistyped options all come from this one table. */
#ifndef PCL_LAUNCHER_OPTION_TABLE_H
#define PCL_LAUNCHER_OPTION_TABLE_H

#include <stddef.h>

#include "options.h"

enum { OPTION_ALIASES_MAX = 3 };

/* The headings of --help, in the order in which they are printed.  The man page
 * uses the same groups. */
enum option_group {
    OPTION_GROUP_COMMON,
    OPTION_GROUP_SUBMIT,
    OPTION_GROUP_PLACEMENT,
    OPTION_GROUP_ENVIRONMENT,
    OPTION_GROUP_FILES,
    OPTION_GROUP_NETWORK,
    OPTION_GROUP_FAILURES,
    OPTION_GROUP_DIAGNOSTICS,
    OPTION_GROUP_SLOTS,
    OPTION_GROUP_COUNT,
};

struct option_entry {
    /* The long name, without its dashes. */
    const char *name;
    /* The value's placeholder in --help, such as "N"; NULL for a switch.  The
     * bash completion recognizes "DIR", "FILE", "PATH", "NAME[=VALUE]" and
     * "a|b". */
    const char *value_name;
    /* Other spellings, with their dashes.  --help shows only the first, and
     * only if it is a single letter. */
    const char *aliases[OPTION_ALIASES_MAX];
    /* Store VALUE, which is NULL for a switch, in OPTIONS.  Return NULL on
     * success, or else a static phrase that completes "--name needs ...". */
    const char *(*set)(struct options *options, const char *value);
    enum option_group group;
    /* The description, on one line; --help wraps it. */
    const char *help;
    /* What --help prints after "default: "; NULL for a switch. */
    const char *default_text;
};

/* The table ends with an entry whose name is NULL. */
extern const struct option_entry option_table[];

/* Return whether the option may be given to one step of a job script. */
bool option_is_per_step(const struct option_entry *entry);

/* Return whether --submit passes the option to the job as it is. */
bool option_is_passed_on(const struct option_entry *entry);

#endif
