#include "io/rank_pipe.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"

enum { PIPE_SIZE = 65536, READ_SIZE = 4 * PIPE_SIZE };

struct tap {
    int fd; /* -1 once ended */
    struct event *readable;

    size_t credit;
    size_t left; /* until the end, if it has been set */
    bool is_widened;
    tap_f callback;
    void *arg;
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void tap_end(struct tap *tap)
{
    event_del(tap->readable);
    file_close(&tap->fd);
    tap->callback("", 0, tap->arg);
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct tap *tap = arg;
    char data[READ_SIZE];
    ssize_t got =
        read(fd, data, smaller(sizeof(data), smaller(tap->credit, tap->left)));

    if (got < 0 && errno == EAGAIN)
        return;
    /* Only a pipe that has filled, since a user may have only so many pages. */
    if (got == PIPE_SIZE && !tap->is_widened) {
        fcntl(fd, F_SETPIPE_SZ, READ_SIZE);
        tap->is_widened = true;
    }
    if (got > 0) {
        tap->credit -= (size_t)got;
        tap->left -= (size_t)got;
        if (tap->credit == 0)
            event_del(tap->readable);
        tap->callback(data, (size_t)got, tap->arg);
    }
    if (got <= 0 || tap->left == 0)
        tap_end(tap);
}

struct tap *tap_create(struct event_base *loop, size_t credit, tap_f callback,
                       void *arg, int *rank_fd, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot create a pipe");
        return NULL;
    }
    struct tap *tap = xcalloc(1, sizeof(*tap));
    *tap = (struct tap){.fd = ends[0],

                        .left = SIZE_MAX,
                        .callback = callback,
                        .arg = arg};
    fcntl(tap->fd, F_SETFL, O_NONBLOCK);
    tap->readable = xcheck(
        event_new(loop, tap->fd, EV_READ | EV_PERSIST, readable_cb, tap));
    tap_add_credit(tap, credit);
    *rank_fd = ends[1];
    return tap;
}

void tap_destroy(struct tap *tap)
{
    if (tap) {
        event_free(tap->readable);
        file_close(&tap->fd);
        free(tap);
    }
}

void tap_add_credit(struct tap *tap, size_t credit)
{
    tap->credit += credit;
    if (tap->fd >= 0 && tap->credit > 0)
        event_add(tap->readable, NULL);
}

void tap_finish(struct tap *tap)
{
    int held = 0;

    if (tap->fd < 0)
        return;
    ioctl(tap->fd, FIONREAD, &held);
    tap->left = (size_t)held;
    if (held == 0)
        tap_end(tap);
}
