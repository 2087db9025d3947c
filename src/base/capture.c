#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"

enum { CAPTURE_SECONDS = 5, CAPTURE_OUTPUT_MAX = 1 << 20 };

/* Where stderr goes, unless it has a descriptor. */
enum { STDERR_DROPPED = -1, STDERR_MERGED = -2 };

/* Return 0 or an errno. */
static int capture_spawn(const struct capture_request *request, int output,
                         int errors, pid_t *pid)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                     O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    if (errors != STDERR_DROPPED)
        posix_spawn_file_actions_adddup2(
            &actions, errors == STDERR_MERGED ? output : errors, STDERR_FILENO);
    int errnum = posix_spawnp(pid, request->argv[0], &actions, NULL,
                              request->argv, request->env);
    posix_spawn_file_actions_destroy(&actions);
    return errnum;
}

/* Return 0 or an errno. */
static int capture_read(const struct capture_request *request, int fd,
                        struct buf *out)
{
    double deadline = timer_now() + request->seconds;
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    char chunk[4096];

    while (out->length < request->output_max) {
        int left_ms = (int)((deadline - timer_now()) * 1000);

        if (left_ms <= 0 || poll(&readable, 1, left_ms) <= 0)
            return ETIMEDOUT;
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got <= 0)
            return got < 0 ? errno : 0;
        buf_append(out, chunk, (size_t)got);
    }
    return EFBIG;
}

static int capture_run(const struct capture_request *request, int errors,
                       struct buf *out)
{
    int ends[2];
    int status = -1;
    pid_t pid = -1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    int errnum = capture_spawn(request, ends[1], errors, &pid);
    file_close(&ends[1]);
    if (errnum == 0) {
        errnum = capture_read(request, ends[0], out);
        if (errnum)
            kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    file_close(&ends[0]);
    errno = errnum;
    return status == 0 ? 0 : -1;
}

int capture_output(char *const *argv, char *const *env, bool with_stderr,
                   struct buf *out)
{
    return capture_run(&(struct capture_request){argv, env, CAPTURE_SECONDS,
                                                 CAPTURE_OUTPUT_MAX},
                       with_stderr ? STDERR_MERGED : STDERR_DROPPED, out);
}

int capture_command(const struct capture_request *request, struct buf *out,
                    struct buf *errors)
{
    int fd = memfd_create("stderr", MFD_CLOEXEC);
    int rc = capture_run(request, fd < 0 ? STDERR_DROPPED : fd, out);
    int errnum = errno;

    if (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0)
        file_read_fd(fd, CAPTURE_OUTPUT_MAX, errors);
    file_close(&fd);
    errno = errnum;
    return rc;
}
