/* TLS over a non-blocking socket, driven by the event loop.
 *
 * libevent's OpenSSL bufferevent makes three system calls for each 16 KiB
 * record, and polls for buffer space before every write.  This stream writes
 * immediately, moves many records in one system call, and keeps no buffer of
 * plain text. */
#ifndef PCL_MESH_TLS_STREAM_H
#define PCL_MESH_TLS_STREAM_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/openssl.h"

struct event_base;
struct tls_stream;

/* Both callbacks run from the event loop, and may destroy the stream. */
struct tls_stream_ops {
    /* The owner should call tls_stream_read() until that returns no data.  If
     * it stops earlier, it must end the stream. */
    void (*readable)(void *arg);
    /* The whole backlog has been sent. */
    void (*drained)(void *arg);
};

/* The stream owns FD and SESSION, which must be set up as a client or a
 * server. */
struct tls_stream *tls_stream_create(struct event_base *loop, int fd,
                                     SSL *session,
                                     const struct tls_stream_ops *ops,
                                     void *arg);

/* Close STREAM, and drop any unsent data. */
void tls_stream_destroy(struct tls_stream *stream);

/* Continue the handshake, and decrypt up to SIZE received bytes into DATA.
 * Return their number, which is 0 if this turn of the event loop has no more.
 * If the stream has ended, return -1 with errno set, possibly by an earlier
 * write. */
ssize_t tls_stream_read(struct tls_stream *stream, char *data, size_t size);

/* Encrypt a short HEAD, and then BODY, into the backlog.  The handshake must
 * have finished. */
void tls_stream_write(struct tls_stream *stream, const char *head,
                      size_t head_length, const char *body, size_t body_length);

/* Send the backlog, immediately or as the socket has space. */
void tls_stream_flush(struct tls_stream *stream);

/* Return how many encrypted bytes have yet to be sent. */
size_t tls_stream_backlog(const struct tls_stream *stream);

/* The results are borrowed. */
int tls_stream_socket(const struct tls_stream *stream);
const SSL *tls_stream_session(const struct tls_stream *stream);

#endif
