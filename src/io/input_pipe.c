#include "io/input_pipe.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

struct input_pipe {
    int fd; /* -1 once the input has ended */
    struct event *writable;
    struct buf chunk;
    void (*wanted)(void *arg);
    void *arg;
};

static void writable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct input_pipe *input = arg;
    ssize_t written = write(fd, buf_text(&input->chunk), input->chunk.length);

    if (written < 0 && errno != EAGAIN) {
        file_close(&input->fd);
        return;
    }
    buf_consume(&input->chunk, written > 0 ? (size_t)written : 0);
    if (input->chunk.length > 0)
        event_add(input->writable, NULL);
    else
        input->wanted(input->arg);
}

struct input_pipe *input_pipe_create(struct event_base *loop,
                                     void (*wanted)(void *arg), void *arg,
                                     int *rank_fd, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot create a pipe");
        return NULL;
    }
    struct input_pipe *input = xcalloc(1, sizeof(*input));
    *input = (struct input_pipe){.fd = ends[1], .wanted = wanted, .arg = arg};
    fcntl(input->fd, F_SETFL, O_NONBLOCK);
    input->writable =
        xcheck(event_new(loop, input->fd, EV_WRITE, writable_cb, input));
    event_add(input->writable, NULL);
    *rank_fd = ends[0];
    return input;
}

void input_pipe_destroy(struct input_pipe *input)
{
    if (!input)
        return;
    event_free(input->writable);
    file_close(&input->fd);
    buf_release(&input->chunk);
    free(input);
}

void input_pipe_put(struct input_pipe *input, const char *data, size_t length)
{
    if (input->fd < 0)
        return;
    buf_append(&input->chunk, data, length);
    if (length > 0) {
        event_add(input->writable, NULL);
    } else {
        event_del(input->writable);
        file_close(&input->fd);
    }
}
