/* Every option: its spellings, its help, and what it sets. */
#ifndef PCL_LAUNCHER_OPTION_TABLE_H
#define PCL_LAUNCHER_OPTION_TABLE_H

#include <stddef.h>

#include "options.h"

enum { OPTION_ALIASES_MAX = 3 };

struct option_entry {
    const char *name;  /* the long one, without its dashes */
    const char *value; /* what the help calls its value; NULL for a switch */
    const char *aliases[OPTION_ALIASES_MAX]; /* whole, the short one first */
    /* VALUE is NULL for a switch.  Returns NULL, or what the value must be. */
    const char *(*set)(struct options *options, const char *value);
    const char *help;
};

/* Ends with an entry whose name is NULL. */
extern const struct option_entry option_table[];

#endif
