#include "mesh/tls_stream.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buf.h"

enum {
    RECORD_SIZE = 16384,
    READ_SIZE = 8 * RECORD_SIZE,
    OUTBOX_SIZE = 10 * RECORD_SIZE, /* holds a usual burst of full records */
    TURN_SIZE = 2 * READ_SIZE, /* read limit, so other streams get a turn */
};

struct tls_stream {
    int fd;
    SSL *session;
    BIO_METHOD *outbox_method;
    struct buf outbox; /* encrypted output */
    size_t sent;       /* bytes of the outbox already sent */
    bool is_blocked;   /* waiting for space in the socket */
    int write_error;
    size_t turn_length; /* bytes read in this turn of the event loop */
    struct event *readable;
    struct event *writable;
    const struct tls_stream_ops *ops;
    void *arg;
};

/* The session writes to the outbox through these two functions.  OpenSSL's own
 * memory BIO would keep its largest size, and clear all of it at every use. */
static int outbox_write_cb(BIO *bio, const char *data, int length)
{
    buf_append(BIO_get_data(bio), data, (size_t)length);
    return length;
}

static long outbox_control_cb(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO *outbox_open(struct tls_stream *stream)
{
    stream->outbox_method =
        xcheck(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "outbox"));
    BIO_meth_set_write(stream->outbox_method, outbox_write_cb);
    BIO_meth_set_ctrl(stream->outbox_method, outbox_control_cb);
    BIO *bio = xcheck(BIO_new(stream->outbox_method));

    BIO_set_data(bio, &stream->outbox);
    BIO_set_init(bio, 1);
    return bio;
}

size_t tls_stream_backlog(const struct tls_stream *stream)
{
    return stream->outbox.length - stream->sent;
}

void tls_stream_flush(struct tls_stream *stream)
{
    if (stream->is_blocked || tls_stream_backlog(stream) == 0)
        return;
    ssize_t sent = send(stream->fd, stream->outbox.data + stream->sent,
                        tls_stream_backlog(stream), MSG_NOSIGNAL);

    if (sent < 0 && errno != EAGAIN) {
        stream->write_error = stream->write_error ? stream->write_error : errno;
        event_active(stream->readable, EV_READ, 0);
        stream->sent = stream->outbox.length;
    } else if (sent > 0) {
        stream->sent += (size_t)sent;
    }
    if (tls_stream_backlog(stream) > 0) {
        stream->is_blocked = true;
        event_add(stream->writable, NULL);
        return;
    }
    /* The next stream that writes gets this memory while it is in the cache. */
    buf_release(&stream->outbox);
    stream->sent = 0;
}

static void tls_stream_encrypt(const struct tls_stream *stream,
                               const char *data, size_t length)
{
    /* The output goes to memory, so SSL_write() fails only on a session that a
     * read has already found broken. */
    if (length > 0 && SSL_write(stream->session, data, (int)length) <= 0)
        ERR_clear_error();
}

/* A record of its own for HEAD would cost more than copying the first one. */
void tls_stream_write(struct tls_stream *stream, const char *head,
                      size_t head_length, const char *body, size_t body_length)
{
    char record[RECORD_SIZE];
    size_t room = sizeof(record) - head_length;
    size_t copied = body_length < room ? body_length : room;

    if (copied < body_length && !stream->outbox.data)
        buf_reserve(&stream->outbox, OUTBOX_SIZE);
    memcpy(record, head, head_length);
    memcpy(record + head_length, body, copied);
    tls_stream_encrypt(stream, record, head_length + copied);
    tls_stream_encrypt(stream, body + copied, body_length - copied);
}

/* Return the errno value for RESULT, which SSL_read() has just returned. */
static int tls_stream_read_error(const struct tls_stream *stream, int result)
{
    int errnum = errno;

    /* This is SSL_get_error()'s own test, without its look at the queue of
     * errors, which would have to be cleared before every read. */
    if (SSL_want_read(stream->session) &&
        BIO_should_read(SSL_get_rbio(stream->session)))
        return EAGAIN;
    bool is_from_socket =
        SSL_get_error(stream->session, result) == SSL_ERROR_SYSCALL;

    ERR_clear_error();
    if (!is_from_socket)
        return EPROTO;
    return errnum ? errnum : ECONNRESET;
}

/* Data left in the socket triggers another event, but data buffered in the
 * session does not. */
static bool tls_stream_end_turn(const struct tls_stream *stream)
{
    bool has_pending = SSL_has_pending(stream->session);

    if (stream->turn_length == 0 ||
        (has_pending && stream->turn_length < TURN_SIZE))
        return false;
    if (has_pending || stream->write_error)
        event_active(stream->readable, EV_READ, 0);
    return true;
}

ssize_t tls_stream_read(struct tls_stream *stream, char *data, size_t size)
{
    if (tls_stream_end_turn(stream))
        return 0;
    errno = 0;
    int got = SSL_read(stream->session, data, (int)size);

    if (got > 0) {
        stream->turn_length += (size_t)got;
        return got;
    }
    int errnum = tls_stream_read_error(stream, got);

    if (stream->write_error)
        errnum = stream->write_error;
    else
        tls_stream_flush(stream);
    errno = errnum;
    return errnum == EAGAIN ? 0 : -1;
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct tls_stream *stream = arg;

    stream->turn_length = 0;
    stream->ops->readable(stream->arg);
}

static void writable_cb(evutil_socket_t fd, short what, void *arg)
{
    struct tls_stream *stream = arg;

    stream->is_blocked = false;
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
        .readable = xcheck(
            event_new(loop, fd, EV_READ | EV_PERSIST, readable_cb, stream)),
        .writable = xcheck(event_new(loop, fd, EV_WRITE, writable_cb, stream)),
        .ops = ops,
        .arg = arg,
    };
    SSL_set_bio(session, xcheck(BIO_new_socket(fd, BIO_NOCLOSE)),
                outbox_open(stream));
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
    BIO_meth_free(stream->outbox_method);
    buf_release(&stream->outbox);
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
