/* The launcher's own messages: one line each, behind the program's name. */
#ifndef PCL_BASE_LOG_H
#define PCL_BASE_LOG_H

#include "base/error.h"

/* The line that says TEXT, with its control characters made harmless.
 * The caller frees it. */
char *log_format(const char *text);

/* Write one line to stderr. */
void log_msg(const char *format, ...) PRINTF_LIKE(1, 2);

/* Write ERROR's text and hint to stderr as one line. */
void log_error(const struct error *error);

#endif
