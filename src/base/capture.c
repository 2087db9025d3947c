#include "base/capture.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"

enum { CAPTURE_SECONDS = 5, CAPTURE_OUTPUT_MAX = 1 << 20 };

static pid_t capture_spawn(char *const *argv, char *const *env, int output,
                           bool with_stderr)
{
    posix_spawn_file_actions_t actions;
    pid_t pid = -1;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                     O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                     O_WRONLY, 0);
    if (with_stderr)
        posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int rc = posix_spawn(&pid, argv[0], &actions, NULL, argv, env);
    posix_spawn_file_actions_destroy(&actions);
    return rc == 0 ? pid : -1;
}

static int capture_read(int fd, struct buf *out)
{
    double deadline = timer_now() + CAPTURE_SECONDS;
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    char chunk[4096];

    while (out->length < CAPTURE_OUTPUT_MAX) {
        int left_ms = (int)((deadline - timer_now()) * 1000);

        if (left_ms <= 0 || poll(&readable, 1, left_ms) <= 0)
            break;
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got <= 0)
            return (int)got;
        buf_append(out, chunk, (size_t)got);
    }
    return -1;
}

int capture_output(char *const *argv, char *const *env, bool with_stderr,
                   struct buf *out)
{
    int ends[2];
    int status = -1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t pid = capture_spawn(argv, env, ends[1], with_stderr);
    file_close(&ends[1]);
    if (pid > 0) {
        if (capture_read(ends[0], out) < 0)
            kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    file_close(&ends[0]);
    return status == 0 ? 0 : -1;
}
