/* Guesses which files a command needs besides its arguments, from the text of
 * its shell and Python scripts.  Nothing is executed. */
#ifndef PCL_SUBMIT_SCRIPT_INPUTS_H
#define PCL_SUBMIT_SCRIPT_INPUTS_H

#include "base/strv.h"

/* Append to PATHS the existing files and directories that the scripts name or
 * import.  The command ARGV runs in DIRECTORY, or here if that is NULL.  Its
 * program is the file PROGRAM, or NULL if that is unknown.  The paths are valid
 * in the current directory.  Return whether any is a Python module. */
bool script_inputs_find(const char *program, const struct strv *argv,
                        const char *directory, struct strv *paths);

#endif
