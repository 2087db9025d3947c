/* Finds out whether HTCondor's configuration leaves some knobs at their
 * defaults, without the 5 to 10 ms that condor_config_val takes to start.
 *
 * The scan interprets nothing.  It searches every file that HTCondor might
 * read for the knobs' names, and gives up if a macro, a command or an include
 * could lead to a file or a name that it does not see. */
#ifndef PCL_BATCH_CONDOR_CONFIG_SCAN_H
#define PCL_BATCH_CONDOR_CONFIG_SCAN_H

#include <stdbool.h>

/* Return false if it is certain that neither a file nor a _CONDOR_ variable
 * sets a knob whose name contains one of WORDS, a NULL-terminated array. */
bool condor_config_may_set(const char *const *words);

#endif
