/* The options of mpirun, Hydra and srun that are not ours under another name,
 * and those that are mistyped. */
#ifndef PCL_LAUNCHER_OPTION_COMPAT_H
#define PCL_LAUNCHER_OPTION_COMPAT_H

#include "base/strv.h"

struct compat_option {
    const char *spellings; /* with spaces between them, and one dash each */
    int value_count;
    /* Append our own words for it to OURS.  Returns whether there are any such.
     */
    bool (*translate)(char *const *values, struct strv *ours);
    const char *advice; /* for when there are none */
};

/* That of SPELLING, with one dash or two, or NULL. */
const struct compat_option *compat_option_find(const char *spelling);

/* The name of our option that SPELLING is a slip for, or NULL. */
const char *option_suggest(const char *spelling);

#endif
