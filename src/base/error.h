/* An error to be shown to the user: its cause, a hint on how to fix it, and the
 * exit status that it leads to.  The function that fails fills in the error,
 * and a caller further up prints it.  The setters return -1, so that a function
 * can end with "return error_set(...)". */
#ifndef PCL_BASE_ERROR_H
#define PCL_BASE_ERROR_H

#include "base/alloc.h"

enum { ERROR_TEXT_MAX = 1024, ERROR_HINT_MAX = 1024 };

struct error {
    int status;
    char text[ERROR_TEXT_MAX];
    char hint[ERROR_HINT_MAX]; /* empty if no fix is known */
};

/* Set the text, with STATUS_LAUNCH_FAILED and no hint. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Set the text, with STATUS and no hint. */
int error_set_status(struct error *error, int status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Set the text as error_set() does, and append errno's description.  If errno
 * shows an exhausted resource, the hint names the limit to raise. */
int error_set_errno(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Set the hint of an error whose text is set already. */
int error_set_hint(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Replace the text, and keep the status and the hint.  The arguments may
 * include error->text, so a caller can add what it was doing. */
int error_reword(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3);

/* Return "TEXT; HINT", or the text alone.  The caller frees the result. */
NEVER_NULL char *error_describe(const struct error *error);

#endif
