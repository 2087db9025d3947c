/* Collects the text of a command and of the script that it runs, so that
 * callers can guess what the command will do.  Nothing is executed. */
#ifndef PCL_TASK_SCRIPT_H
#define PCL_TASK_SCRIPT_H

#include "base/buf.h"

/* Append the command ARGV, which may be empty, to TEXT.  The argument of a "-c"
 * option starts a new line.  If ARGV[0] is the path of a "#!" script of at most
 * 64 KiB, append the script too. */
void script_read(char *const *argv, struct buf *text);

#endif
