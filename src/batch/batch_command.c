#include "batch/batch_command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/capture.h"

/* A pool's slots and a gang's job ads can take tens of megabytes. */
enum { COMMAND_OUTPUT_MAX = 256 << 20 };

int batch_command_run(const char *const *argv, double seconds, struct buf *out,
                      struct buf *errors, struct error *error)
{
    struct buf text = {0};
    int rc =
        capture_command(&(struct capture_request){(char *const *)argv, environ,
                                                  seconds, COMMAND_OUTPUT_MAX},
                        out, &text);
    int errnum = errno;
    const char *reason = buf_text(&text) + strspn(buf_text(&text), "\n- ");

    if (rc < 0 && errnum == ENOENT)
        error_set(error, "%s is not on PATH", argv[0]);
    else if (rc < 0 && errnum == ETIMEDOUT)
        error_set(error, "%s did not answer within %g s", argv[0], seconds);
    else if (rc < 0)
        error_set(error, "%s failed (%.*s)", argv[0],
                  (int)strcspn(reason, "\n"),
                  *reason ? reason : "it gave no reason");
    if (errors)
        buf_printf(errors, "%s", buf_text(&text));
    buf_release(&text);
    errno = errnum;
    return rc;
}
