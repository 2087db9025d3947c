#include "base/coprocess.h"

#include <event2/event.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"

enum { LINE_LENGTH_MAX = 1 << 17 };

struct coprocess {
    pid_t pid; /* 0 if there is no child */
    int fd;
    struct event *readable;
    struct timer *deadline;
    struct buf input;
    coprocess_f callback;
    void *arg;
};

/* The child may be stuck in a device driver, so do not wait for it to die. */
static void coprocess_stop(struct coprocess *coprocess)
{
    if (coprocess->pid && waitpid(coprocess->pid, NULL, WNOHANG) == 0)
        kill(coprocess->pid, SIGKILL);
    coprocess->pid = 0;
    if (coprocess->readable)
        event_free(coprocess->readable);
    coprocess->readable = NULL;
    file_close(&coprocess->fd);
    timer_stop(coprocess->deadline);
}

static void ended_cb(void *arg)
{
    struct coprocess *coprocess = arg;

    coprocess_stop(coprocess);
    coprocess->callback(NULL, coprocess->arg);
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct coprocess *coprocess = arg;
    struct buf *input = &coprocess->input;
    char chunk[4096];
    ssize_t got = read(fd, chunk, sizeof(chunk));
    char *newline = NULL;

    if (got <= 0 || input->length > LINE_LENGTH_MAX) {
        ended_cb(coprocess);
        return;
    }
    buf_append(input, chunk, (size_t)got);
    while (input->length > 0 &&
           (newline = memchr(input->data, '\n', input->length))) {
        *newline = '\0';
        coprocess->callback(input->data, coprocess->arg);
        buf_consume(input, (size_t)(newline - input->data) + 1);
    }
}

static pid_t child_spawn(const char *path, char *const *argv, char *const *env,
                         int fd)
{
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;

    posix_spawn_file_actions_init(&actions);
    for (int target = STDIN_FILENO; target <= STDERR_FILENO; target++)
        posix_spawn_file_actions_adddup2(&actions, fd, target);
    int rc = posix_spawn(&pid, path, &actions, NULL, argv, env);
    posix_spawn_file_actions_destroy(&actions);
    return rc == 0 ? pid : 0;
}

struct coprocess *coprocess_create(struct event_base *loop, const char *path,
                                   char *const *argv, char *const *env,
                                   double seconds, coprocess_f callback,
                                   void *arg)
{
    struct coprocess *coprocess = xcalloc(1, sizeof(*coprocess));
    int ends[2] = {-1, -1};

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        coprocess->pid = child_spawn(path, argv, env, ends[1]);
    file_close(&ends[1]);
    coprocess->fd = ends[0];
    coprocess->callback = callback;
    coprocess->arg = arg;
    coprocess->deadline = timer_create_oneshot(loop, ended_cb, coprocess);
    timer_start(coprocess->deadline, coprocess->pid ? seconds : 0);
    if (coprocess->pid) {
        coprocess->readable = xcheck(event_new(
            loop, coprocess->fd, EV_READ | EV_PERSIST, readable_cb, coprocess));
        event_add(coprocess->readable, NULL);
    }
    return coprocess;
}

void coprocess_destroy(struct coprocess *coprocess)
{
    if (coprocess) {
        coprocess_stop(coprocess);
        timer_destroy(coprocess->deadline);
        buf_release(&coprocess->input);
        free(coprocess);
    }
}

void coprocess_write_line(const struct coprocess *coprocess, const char *line)
{
    char *text = xasprintf("%s\n", line);

    send(coprocess->fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
    free(text);
}
