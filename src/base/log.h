/* The launcher's own messages: one line each, behind the program's name. */
#ifndef PCL_BASE_LOG_H
#define PCL_BASE_LOG_H

#include "base/alloc.h"

/* The line that says TEXT, with its control characters made harmless.
 * The caller frees it. */
char *log_format(const char *text);

/* Write one line to stderr. */
void log_msg(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
