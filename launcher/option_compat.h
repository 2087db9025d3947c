/* Handles options that are not in the launcher's own option table.  An option
 * of mpirun, Hydra (MPICH's mpiexec) or srun is translated, ignored, or
 * rejected with a hint.  A mistyped option gets a suggestion. */
#ifndef PCL_LAUNCHER_OPTION_COMPAT_H
#define PCL_LAUNCHER_OPTION_COMPAT_H

#include "base/strv.h"

struct compat_option {
    const char *spellings; /* separated by spaces, each with one dash */
    int value_count;
    /* Append the launcher's equivalent arguments to NATIVE.  Return false if
     * VALUES have no equivalent.  NULL if the option is always rejected. */
    bool (*translate)(char *const *values, struct strv *native);
    const char *hint; /* shown when the option is rejected */
};

/* Return the entry for SPELLING, which may have one dash or two, or NULL. */
const struct compat_option *compat_option_find(const char *spelling);

/* Return the long name, without dashes, of the launcher's option that is most
 * like SPELLING, or NULL if none is close.  The result is static. */
const char *option_suggest(const char *spelling);

#endif
