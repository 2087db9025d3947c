/* The launcher's own messages.  Each is one line, prefixed with the launcher's
 * name. */
#ifndef PCL_BASE_LOG_H
#define PCL_BASE_LOG_H

#include "base/error.h"

/* Format TEXT as a message line, with control characters escaped.  The caller
 * frees the result. */
char *log_format(const char *text);

/* Write one line to stderr. */
void log_msg(const char *format, ...) PRINTF_LIKE(1, 2);

/* Write ERROR's text and hint to stderr as one line. */
void log_error(const struct error *error);

#endif
