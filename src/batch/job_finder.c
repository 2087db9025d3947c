/* What the finders share, and the finder of launchers on this machine. */
#include "batch/job_finder.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "batch/batch_command.h"
#include "batch/query_socket.h"

void found_job_refuse(struct found_job *job, enum job_match match,
                      const char *phase, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    job->match = match;
    job->phase = phase;
    error_set(&job->error, "%s", text);
    free(text);
}

int found_job_run(struct found_job *job, const char *const *argv,
                  double seconds, struct buf *out)
{
    struct error error;
    int rc = batch_command_run(argv, seconds, out, NULL, &error);

    if (rc < 0)
        found_job_refuse(job, errno == ENOENT ? MATCH_NONE : MATCH_UNKNOWN,
                         "unknown", "%s", error.text);
    return rc;
}

/* Return a socket to the launcher ID, or -1 with JOB's error set. */
static int local_connect(const char *id, struct found_job *job)
{
    int pid = 0;

    if (text_to_int(id, 1, INT_MAX, &pid) < 0) {
        found_job_refuse(job, MATCH_NONE, "unknown", "'%.80s' is not a PID",
                         id);
        return -1;
    }
    int fd = query_socket_connect(pid);
    if (fd < 0 && errno == EACCES)
        found_job_refuse(job, MATCH_FOREIGN, "unknown",
                         "the launcher with the PID %d is another user's", pid);
    else if (fd < 0)
        found_job_refuse(job, MATCH_UNKNOWN, "unknown",
                         "no launcher of slot 0 on this machine has the PID %d",
                         pid);
    return fd;
}

static void local_find(const char *id, double seconds, struct found_job *job)
{
    int fd = local_connect(id, job);

    if (fd >= 0)
        job->match = MATCH_LIVE;
    file_close(&fd);
}

static void local_ask(const char *id, struct found_job *job,
                      const struct query_request *request,
                      struct query_answer *answer)
{
    int fd = local_connect(id, job);

    if (fd >= 0)
        query_socket_ask(fd, request, answer, &job->error);
    file_close(&fd);
}

const struct job_finder local_finder = {"pid", local_find, NULL, local_ask};
