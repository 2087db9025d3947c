#include "mesh/tls_stream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
    RECORD_SIZE = 16384,
    READ_SIZE = 8 * RECORD_SIZE,
    TURN_SIZE = 2 * READ_SIZE, /* read limit, so other streams get a turn */
};

struct tls_stream {
    int fd;
    SSL *session;
    BIO *outbox; /* encrypted output; owned by the session */
    size_t sent; /* bytes of the outbox already sent */
    int write_error;
    struct event *readable;
    struct event *writable;
    const struct tls_stream_ops *ops;
    void *arg;
};

size_t tls_stream_backlog(const struct tls_stream *stream)
{
    return BIO_ctrl_pending(stream->outbox) - stream->sent;
}

static void tls_stream_flush(struct tls_stream *stream)
{
    char *bytes = NULL;
    size_t length = (size_t)BIO_get_mem_data(stream->outbox, &bytes);

    if (length == 0)
        return;
    ssize_t sent = send(stream->fd, bytes + stream->sent, length - stream->sent,
                        MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        stream->write_error = stream->write_error ? stream->write_error : errno;
        event_active(stream->readable, EV_READ, 0);
        stream->sent = length;
    } else if (sent > 0) {
        stream->sent += (size_t)sent;
    }
    if (stream->sent < length) {
        event_add(stream->writable, NULL);
        return;
    }
    (void)BIO_reset(stream->outbox);
    stream->sent = 0;
}

void tls_stream_write(struct tls_stream *stream, struct evbuffer *out)
{
    int length = (int)evbuffer_get_length(out);
    bool is_waiting = tls_stream_backlog(stream) > 0;

    /* The output goes to memory, so SSL_write() fails only on a session that a
     * read has already found broken. */
    if (length > 0 &&
        SSL_write(stream->session, evbuffer_pullup(out, length), length) <= 0)
        ERR_clear_error();
    evbuffer_drain(out, (size_t)length);
    if (!is_waiting)
        tls_stream_flush(stream);
}

/* Return how many bytes were appended to IN, or -1 with errno set. */
static int tls_stream_read_record(const struct tls_stream *stream,
                                  struct evbuffer *in)
{
    struct evbuffer_iovec room;

    if (evbuffer_reserve_space(in, RECORD_SIZE, &room, 1) < 0)
        xcheck(NULL);
    ERR_clear_error();
    errno = 0;
    int got = SSL_read(stream->session, room.iov_base, RECORD_SIZE);
    int errnum = errno;
    room.iov_len = got > 0 ? (size_t)got : 0;
    evbuffer_commit_space(in, &room, 1);
    if (got > 0)
        return got;
    switch (SSL_get_error(stream->session, got)) {
    case SSL_ERROR_WANT_READ:
        errno = EAGAIN;
        break;
    case SSL_ERROR_SYSCALL:
        errno = errnum ? errnum : ECONNRESET;
        break;
    default:
        errno = EPROTO;
    }
    return -1;
}

int tls_stream_read(struct tls_stream *stream, struct evbuffer *in)
{
    int got = 0;
    int total = 0;

    /* Data left in the socket triggers another event, but data buffered in the
     * session does not. */
    do {
        got = tls_stream_read_record(stream, in);
        total += got;
    } while (got > 0 && total < TURN_SIZE && SSL_has_pending(stream->session));
    int errnum = got < 0 ? errno : 0;

    if (got > 0 && (SSL_has_pending(stream->session) || stream->write_error))
        event_active(stream->readable, EV_READ, 0);
    if (errnum && stream->write_error)
        return stream->write_error;
    tls_stream_flush(stream);
    return errnum == EAGAIN ? 0 : errnum;
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    const struct tls_stream *stream = arg;

    stream->ops->readable(stream->arg);
}

static void writable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct tls_stream *stream = arg;

    tls_stream_flush(stream);
    if (tls_stream_backlog(stream) == 0)
        stream->ops->drained(stream->arg);
}

struct tls_stream *tls_stream_create(struct event_base *loop, int fd,
                                     SSL *session,
                                     const struct tls_stream_ops *ops,
                                     void *arg)
{
    struct tls_stream *stream = xcalloc(1, sizeof(*stream));

    *stream = (struct tls_stream){
        .fd = fd,
        .session = session,
        .outbox = xcheck(BIO_new(BIO_s_mem())),
        .readable = xcheck(
            event_new(loop, fd, EV_READ | EV_PERSIST, readable_cb, stream)),
        .writable = xcheck(event_new(loop, fd, EV_WRITE, writable_cb, stream)),
        .ops = ops,
        .arg = arg,
    };
    SSL_set_bio(session, xcheck(BIO_new_socket(fd, BIO_NOCLOSE)),
                stream->outbox);
    SSL_set_mode(session, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(session, 1);
    SSL_set_default_read_buffer_len(session, READ_SIZE);
    event_add(stream->readable, NULL);
    event_active(stream->readable, EV_READ, 0);
    return stream;
}

void tls_stream_destroy(struct tls_stream *stream)
{
    event_free(stream->readable);
    event_free(stream->writable);
    SSL_free(stream->session);
    close(stream->fd);
    free(stream);
}

int tls_stream_socket(const struct tls_stream *stream)
{
    return stream->fd;
}

const SSL *tls_stream_session(const struct tls_stream *stream)
{
    return stream->session;
}
