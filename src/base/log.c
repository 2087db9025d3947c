#include "base/log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

char *log_format(const char *text)
{
    char *printable = text_printable(text);
    char *line = xasprintf(PACKAGE_NAME ": %s\n", printable);

    free(printable);
    return line;
}

void log_msg(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    char *line = log_format(text);
    file_write_all(STDERR_FILENO, line, strlen(line));
    free(line);
    free(text);
}

void log_error(const struct error *error)
{
    char *text = error_describe(error);

    log_msg("%s", text);
    free(text);
}
