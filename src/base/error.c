#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"

static PRINTF_LIKE(3, 0) void field_format(char *field, size_t size,
                                           const char *format, va_list args)
{
    /* The arguments may include FIELD, so it cannot be printed to directly. */
    char *text = xvasprintf(format, args);

    snprintf(field, size, "%s", text);
    free(text);
}

static PRINTF_LIKE(3, 0) void error_format(struct error *error, int status,
                                           const char *format, va_list args)
{
    field_format(error->text, sizeof(error->text), format, args);
    error->status = status;
    error->hint[0] = '\0';
}

int error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_format(error, STATUS_LAUNCH_FAILED, format, args);
    va_end(args);
    return -1;
}

int error_set_status(struct error *error, int status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_format(error, status, format, args);
    va_end(args);
    return -1;
}

static const char *errno_hint(int errnum)
{
    switch (errnum) {
    case EMFILE:
    case ENFILE:
        return "raise 'ulimit -n' or run fewer ranks in a slot";
    case EAGAIN:
        return "raise 'ulimit -u' and 'ulimit -v', or run fewer ranks in a "
               "slot";
    case ENOMEM:
        return "raise request_memory or 'ulimit -v'";
    case ENOSPC:
    case EDQUOT:
        return "free some space there or raise request_disk";
    case EFBIG:
        return "raise 'ulimit -f'";
    default:
        return "";
    }
}

int error_set_errno(struct error *error, const char *format, ...)
{
    int errnum = errno;
    va_list args;

    va_start(args, format);
    error_format(error, STATUS_LAUNCH_FAILED, format, args);
    va_end(args);
    error_reword(error, "%s: %s", error->text, strerror(errnum));
    return error_set_hint(error, "%s", errno_hint(errnum));
}

int error_set_hint(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    field_format(error->hint, sizeof(error->hint), format, args);
    va_end(args);
    return -1;
}

int error_reword(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    field_format(error->text, sizeof(error->text), format, args);
    va_end(args);
    return -1;
}

char *error_describe(const struct error *error)
{
    return xasprintf("%s%s%s", error->text, error->hint[0] ? "; " : "",
                     error->hint);
}
