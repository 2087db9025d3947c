/* An error on its way to the user: what went wrong, the cure, and the exit
 * status that it earns.  The function that fails fills it in; one caller,
 * far above, prints it.  The setters return -1, for "return error_set()". */
#ifndef PCL_BASE_ERROR_H
#define PCL_BASE_ERROR_H

#include "base/alloc.h"

enum { ERROR_TEXT_MAX = 1024 };

struct error {
    int status;
    char text[ERROR_TEXT_MAX];
};

/* The status is STATUS_LAUNCH_FAILED.  The arguments may include error->text.
 */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

int error_set_status(struct error *error, int status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Append what errno says and, for an exhausted resource, the cure. */
int error_set_errno(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

#endif
