#include "job/leader/step_connection.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { READ_SIZE = 2 * STEP_INPUT_MAX };

struct step_connection {
    int fd;
    int fds[STEP_FD_COUNT];
    struct event *readable;
    struct buf in;
    const struct step_connection_ops *ops;
    void *arg;
};

static void connection_take_fds(struct step_connection *connection,
                                const struct cmsghdr *header)
{
    int fds[STEP_FD_COUNT] = {-1, -1};

    if (!header || header->cmsg_type != SCM_RIGHTS)
        return;
    memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    for (int i = 0; i < STEP_FD_COUNT; i++) {
        if (connection->fds[i] < 0)
            connection->fds[i] = fds[i];
        else
            file_close(&fds[i]);
    }
}

/* Return 0, or -1 if the connection has ended. */
static int connection_read(struct step_connection *connection)
{
    char bytes[READ_SIZE];
    union step_fds control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof(bytes)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);

    if (got <= 0)
        return got < 0 && errno == EAGAIN ? 0 : -1;
    connection_take_fds(connection, CMSG_FIRSTHDR(&message));
    buf_append(&connection->in, bytes, (size_t)got);
    return 0;
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct step_connection *connection = arg;
    enum step_frame kind = STEP_REQUEST;
    struct reader body;
    int size = connection_read(connection);

    while (size >= 0 &&
           (size = step_frame_unpack(&connection->in, &kind, &body)) > 0) {
        if (connection->ops->received(kind, &body, connection->arg) < 0)
            size = -1;
        else
            buf_consume(&connection->in, (size_t)size);
    }
    if (size < 0) {
        event_del(connection->readable);
        connection->ops->ended(connection->arg);
    }
}

struct step_connection *
step_connection_create(struct event_base *loop, int fd,
                       const struct step_connection_ops *ops, void *arg)
{
    struct step_connection *connection = xcalloc(1, sizeof(*connection));

    *connection = (struct step_connection){
        .fd = fd,
        .fds = {-1, -1},
        .readable = xcheck(
            event_new(loop, fd, EV_READ | EV_PERSIST, readable_cb, connection)),
        .ops = ops,
        .arg = arg};
    event_add(connection->readable, NULL);
    return connection;
}

void step_connection_destroy(struct step_connection *connection)
{
    event_free(connection->readable);
    for (int i = 0; i < STEP_FD_COUNT; i++)
        file_close(&connection->fds[i]);
    file_close(&connection->fd);
    buf_release(&connection->in);
    free(connection);
}

const int *step_connection_fds(const struct step_connection *connection)
{
    return connection->fds;
}

static void connection_send(const struct step_connection *connection,
                            enum step_frame kind, const struct buf *body)
{
    struct buf frame = {0};

    step_frame_pack(kind, body, &frame);
    send(connection->fd, frame.data, frame.length, MSG_NOSIGNAL);
    buf_release(&frame);
}

void step_connection_want_input(const struct step_connection *connection)
{
    connection_send(connection, STEP_INPUT_WANTED, NULL);
}

void step_connection_send_result(const struct step_connection *connection,
                                 int status, const char *text)
{
    struct buf body = {0};

    buf_pack_int(&body, status);
    buf_pack_string(&body, text);
    connection_send(connection, STEP_RESULT, &body);
    buf_release(&body);
}
