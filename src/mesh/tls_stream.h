/* TLS over a non-blocking socket, on the loop.
 *
 * libevent's own makes three system calls for each record of 16 KiB, and asks
 * before every write whether there is room.  This one writes at once, and moves
 * many records in a call. */
#ifndef PCL_MESH_TLS_STREAM_H
#define PCL_MESH_TLS_STREAM_H

#include <openssl/ssl.h>
#include <stdbool.h>

struct event_base;
struct evbuffer;
struct tls_stream;

/* Both come from the loop, and may destroy the stream. */
struct tls_stream_ops {
    /* It is time for tls_stream_read(). */
    void (*readable)(void *arg);
    /* A backlog has all been sent. */
    void (*drained)(void *arg);
};

/* Owns FD and SESSION, which must be set to call or to answer. */
struct tls_stream *tls_stream_create(struct event_base *loop, int fd,
                                     SSL *session,
                                     const struct tls_stream_ops *ops,
                                     void *arg);

/* Drops the backlog. */
void tls_stream_destroy(struct tls_stream *stream);

/* Go on with the handshake, and add what has come to IN.  Returns 0, or if no
 * more will come an errno, which may be that of an earlier write. */
int tls_stream_read(struct tls_stream *stream, struct evbuffer *in);

/* After the handshake: send all that is in OUT, now or as there is room. */
void tls_stream_write(struct tls_stream *stream, struct evbuffer *out);

/* How many bytes wait for room. */
size_t tls_stream_backlog(const struct tls_stream *stream);

/* Borrowed. */
int tls_stream_socket(const struct tls_stream *stream);
const SSL *tls_stream_session(const struct tls_stream *stream);

#endif
