#include "job/rejoin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

enum { ENVIRONMENT_SIZE_MAX = 64 << 20 };

/* The executable's own path gives the process its usual name. */
int rejoin_exec(char *const *arguments)
{
    char *path = realpath("/proc/self/exe", NULL);
    struct buf text = {0};
    struct strv argv = {0};
    struct strv env = {0};
    struct error error;

    strv_append(&argv, program_invocation_name);
    strv_extend(&argv, arguments);
    int rc = file_read("/proc/self/environ", ENVIRONMENT_SIZE_MAX, &text);
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        strv_append(&env, text.data + at);
    if (path && rc == 0)
        execve(path, argv.items, env.items);
    error_set_errno(&error,
                    "cannot start the launcher again after a checkpoint");
    log_error(&error);
    strv_release(&env);
    strv_release(&argv);
    buf_release(&text);
    free(path);
    return error.status;
}
