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

struct helper {
    pid_t pid; /* or 0 */
    int fd;
    struct event *readable;
    struct timer *deadline;
    struct buf input;
    helper_f callback;
    void *arg;
};

/* It may be stuck in a driver, so we do not wait for it to die. */
static void helper_stop(struct helper *helper)
{
    if (helper->pid && waitpid(helper->pid, NULL, WNOHANG) == 0)
        kill(helper->pid, SIGKILL);
    helper->pid = 0;
    if (helper->readable)
        event_free(helper->readable);
    helper->readable = NULL;
    file_close(&helper->fd);
    timer_stop(helper->deadline);
}

static void ended_cb(void *arg)
{
    struct helper *helper = arg;

    helper_stop(helper);
    helper->callback(NULL, helper->arg);
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct helper *helper = arg;
    struct buf *input = &helper->input;
    char chunk[4096];
    ssize_t got = read(fd, chunk, sizeof(chunk));
    char *newline = NULL;

    if (got <= 0 || input->length > LINE_LENGTH_MAX) {
        ended_cb(helper);
        return;
    }
    buf_append(input, chunk, (size_t)got);
    while (input->length > 0 &&
           (newline = memchr(input->data, '\n', input->length))) {
        *newline = '\0';
        helper->callback(input->data, helper->arg);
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

struct helper *helper_create(struct event_base *loop, const char *path,
                             char *const *argv, char *const *env,
                             double seconds, helper_f callback, void *arg)
{
    struct helper *helper = xcalloc(1, sizeof(*helper));
    int ends[2] = {-1, -1};

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        helper->pid = child_spawn(path, argv, env, ends[1]);
    file_close(&ends[1]);
    helper->fd = ends[0];
    helper->callback = callback;
    helper->arg = arg;
    helper->deadline = timer_new(loop, ended_cb, helper);
    timer_start(helper->deadline, helper->pid ? seconds : 0);
    if (helper->pid) {
        helper->readable = xcheck(event_new(
            loop, helper->fd, EV_READ | EV_PERSIST, readable_cb, helper));
        event_add(helper->readable, NULL);
    }
    return helper;
}

void helper_destroy(struct helper *helper)
{
    if (helper) {
        helper_stop(helper);
        timer_destroy(helper->deadline);
        buf_release(&helper->input);
        free(helper);
    }
}

void helper_tell(const struct helper *helper, const char *line)
{
    char *text = xasprintf("%s\n", line);

    send(helper->fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
    free(text);
}
