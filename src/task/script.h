/* A look into what a command will do, as far as its text tells.  Nothing is
 * run. */
#ifndef PCL_TASK_SCRIPT_H
#define PCL_TASK_SCRIPT_H

#include "base/buf.h"

/* Append, a line each, the command ARGV, which may be empty, the argument of
 * its
 * "-c", and the script that ARGV[0] names as a path. */
void script_read(char *const *argv, struct buf *text);

#endif
