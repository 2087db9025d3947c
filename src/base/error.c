#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"

static PRINTF_LIKE(3, 0) void error_format(struct error *error, int status,
                                           const char *format, va_list args)
{
    char *text = xvasprintf(format, args);

    error->status = status;
    snprintf(error->text, sizeof(error->text), "%s", text);
    free(text);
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

static const char *errno_hint(int number)
{
    switch (number) {
    case EMFILE:
    case ENFILE:
        return "; raise 'ulimit -n' or run fewer ranks in a slot";
    case EAGAIN:
        return "; raise 'ulimit -u' and 'ulimit -v', or run fewer ranks in a "
               "slot";
    case ENOMEM:
        return "; raise request_memory or 'ulimit -v'";
    case ENOSPC:
    case EDQUOT:
        return "; free some space there or raise request_disk";
    case EFBIG:
        return "; raise 'ulimit -f'";
    default:
        return "";
    }
}

int error_set_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list args;

    va_start(args, format);
    error_format(error, STATUS_LAUNCH_FAILED, format, args);
    va_end(args);
    return error_set(error, "%s: %s%s", error->text, strerror(number),
                     errno_hint(number));
}
