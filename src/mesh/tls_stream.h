/* TLS over a non-blocking socket, driven by the event loop.
 *
 * libevent's OpenSSL bufferevent makes three system calls for each 16 KiB
 * record, and polls for buffer space before every write.  This stream writes
 * immediately, and moves many records in one system call. */
#ifndef PCL_MESH_TLS_STREAM_H
#define PCL_MESH_TLS_STREAM_H

#include <openssl/ssl.h>
#include <stdbool.h>

struct event_base;
struct evbuffer;
struct tls_stream;

/* Both callbacks run from the event loop, and may destroy the stream. */
struct tls_stream_ops {
    /* The owner should call tls_stream_read(). */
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

/* Continue the handshake, and append received data to IN.  Return 0 or, if the
 * stream has ended, an errno value, which may come from an earlier write. */
int tls_stream_read(struct tls_stream *stream, struct evbuffer *in);

/* Drain OUT and send its data, immediately or as the socket has space.  The
 * handshake must have finished. */
void tls_stream_write(struct tls_stream *stream, struct evbuffer *out);

/* Return how many encrypted bytes are waiting for space in the socket. */
size_t tls_stream_backlog(const struct tls_stream *stream);

/* The results are borrowed. */
int tls_stream_socket(const struct tls_stream *stream);
const SSL *tls_stream_session(const struct tls_stream *stream);

#endif
