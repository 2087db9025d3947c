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
struct stream;

/* Both come from the loop, and may destroy the stream. */
struct stream_ops {
    /* It is time for stream_read(). */
    void (*readable)(void *arg);
    /* A backlog has all been sent. */
    void (*drained)(void *arg);
};

/* Owns FD and SESSION, which must be set to call or to answer. */
struct stream *stream_create(struct event_base *loop, int fd, SSL *session,
                             const struct stream_ops *ops, void *arg);

/* Drops the backlog. */
void stream_destroy(struct stream *stream);

/* Go on with the handshake, and add what has come to IN.  Returns 0, or if no
 * more will come an errno, which may be that of an earlier write. */
int stream_read(struct stream *stream, struct evbuffer *in);

/* After the handshake: send all that is in OUT, now or as there is room. */
void stream_write(struct stream *stream, struct evbuffer *out);

/* How many bytes wait for room. */
size_t stream_backlog(const struct stream *stream);

/* Borrowed. */
int stream_socket(const struct stream *stream);
const SSL *stream_session(const struct stream *stream);

#endif
