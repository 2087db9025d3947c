#include "io/rank_pipe.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

enum { PIPE_SIZE = 65536, READ_SIZE = 4 * PIPE_SIZE, SPARE_SIZE = 32 };

/* A pseudo-terminal holds fewer bytes than this, and does not tell how many. */
enum { TERMINAL_SIZE_MAX = 1 << 20 };

struct rank_pipe {
    int fd; /* -1 once ended */
    struct event *readable;
    size_t credit;
    size_t left; /* bytes left to read; unlimited until rank_pipe_finish() */
    bool is_enlarged;
    bool is_terminal;
    bool is_finishing;
    rank_pipe_f callback;
    void *arg;
};

static size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void rank_pipe_end(struct rank_pipe *rank_pipe)
{
    event_del(rank_pipe->readable);
    file_close(&rank_pipe->fd);
    rank_pipe->callback(&(struct buf){0}, rank_pipe->arg);
}

/* A terminal gives at most 4 KiB at a time.  Collect all that it has, so that
 * fewer messages carry it. */
static ssize_t rank_pipe_read(const struct rank_pipe *rank_pipe, char *data,
                              size_t size)
{
    ssize_t total = read(rank_pipe->fd, data, size);

    while (rank_pipe->is_terminal && total > 0 && (size_t)total < size) {
        ssize_t got = read(rank_pipe->fd, data + total, size - (size_t)total);

        if (got <= 0)
            break;
        total += got;
    }
    return total;
}

/* Only a read that finds nothing shows that a terminal is empty. */
static void rank_pipe_drain_terminal(const struct rank_pipe *rank_pipe)
{
    if (rank_pipe->is_finishing && rank_pipe->fd >= 0 && rank_pipe->credit > 0)
        event_active(rank_pipe->readable, EV_READ, 0);
}

/* Pass on the LENGTH bytes of DATA, an allocation that the consumer may keep
 * for long, and that is therefore trimmed. */
static void rank_pipe_deliver(const struct rank_pipe *rank_pipe, char *data,
                              size_t length)
{
    struct buf chunk = {xrealloc(data, length + SPARE_SIZE, 1), length,
                        length + SPARE_SIZE};

    chunk.data[length] = '\0';
    rank_pipe->callback(&chunk, rank_pipe->arg);
    buf_release(&chunk);
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct rank_pipe *rank_pipe = arg;
    size_t size =
        size_min(READ_SIZE, size_min(rank_pipe->credit, rank_pipe->left));
    char *data = xrealloc(NULL, size + SPARE_SIZE, 1);
    ssize_t got = rank_pipe_read(rank_pipe, data, size);
    bool is_empty = got < 0 && errno == EAGAIN;

    if (got <= 0)
        free(data);
    if (is_empty && !rank_pipe->is_finishing)
        return;
    /* Enlarge only a pipe that has filled up, because the kernel limits each
     * user's total of pipe pages. */
    if (got == PIPE_SIZE && !rank_pipe->is_enlarged) {
        fcntl(fd, F_SETPIPE_SZ, READ_SIZE);
        rank_pipe->is_enlarged = true;
    }
    if (got > 0) {
        rank_pipe->credit -= (size_t)got;
        rank_pipe->left -= (size_t)got;
        if (rank_pipe->credit == 0)
            event_del(rank_pipe->readable);
        rank_pipe_deliver(rank_pipe, data, (size_t)got);
    }
    if (got <= 0 || rank_pipe->left == 0)
        rank_pipe_end(rank_pipe);
    else
        rank_pipe_drain_terminal(rank_pipe);
}

/* Open a raw pseudo-terminal, with its ENDS in the order of pipe(). */
static int terminal_open(int ends[2])
{
    struct termios settings;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    ends[1] = -1;
    if (ends[0] >= 0 && unlockpt(ends[0]) == 0)
        ends[1] = ioctl(ends[0], TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (ends[1] >= 0 && tcgetattr(ends[1], &settings) == 0) {
        cfmakeraw(&settings);
        if (tcsetattr(ends[1], TCSANOW, &settings) == 0)
            return 0;
    }
    file_close(&ends[0]);
    file_close(&ends[1]);
    return -1;
}

struct rank_pipe *rank_pipe_create(struct event_base *loop, size_t credit,
                                   bool wants_terminal, rank_pipe_f callback,
                                   void *arg, int *rank_fd, struct error *error)
{
    int ends[2];
    bool is_terminal = wants_terminal && terminal_open(ends) == 0;

    if (!is_terminal && pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot create a pipe");
        return NULL;
    }
    struct rank_pipe *rank_pipe = xcalloc(1, sizeof(*rank_pipe));
    *rank_pipe = (struct rank_pipe){.fd = ends[0],
                                    .left = SIZE_MAX,
                                    .is_terminal = is_terminal,
                                    .callback = callback,
                                    .arg = arg};
    fcntl(rank_pipe->fd, F_SETFL, O_NONBLOCK);
    rank_pipe->readable = xcheck(event_new(
        loop, rank_pipe->fd, EV_READ | EV_PERSIST, readable_cb, rank_pipe));
    rank_pipe_add_credit(rank_pipe, credit);
    *rank_fd = ends[1];
    return rank_pipe;
}

void rank_pipe_destroy(struct rank_pipe *rank_pipe)
{
    if (rank_pipe) {
        event_free(rank_pipe->readable);
        file_close(&rank_pipe->fd);
        free(rank_pipe);
    }
}

void rank_pipe_add_credit(struct rank_pipe *rank_pipe, size_t credit)
{
    rank_pipe->credit += credit;
    if (rank_pipe->fd >= 0 && rank_pipe->credit > 0)
        event_add(rank_pipe->readable, NULL);
    rank_pipe_drain_terminal(rank_pipe);
}

void rank_pipe_finish(struct rank_pipe *rank_pipe)
{
    int held = 0;

    if (rank_pipe->fd < 0)
        return;
    if (rank_pipe->is_terminal) {
        rank_pipe->left = size_min(rank_pipe->left, TERMINAL_SIZE_MAX);
        rank_pipe->is_finishing = true;
        rank_pipe_drain_terminal(rank_pipe);
        return;
    }
    ioctl(rank_pipe->fd, FIONREAD, &held);
    rank_pipe->left = (size_t)held;
    if (held == 0)
        rank_pipe_end(rank_pipe);
}
