/* Reads the pipe that is a rank's stdout or stderr, with flow control.  The
 * pipe is read only while there is credit, a count of bytes that the consumer
 * grants.  Without credit, the pipe fills and the rank blocks. */
#ifndef PCL_IO_RANK_PIPE_H
#define PCL_IO_RANK_PIPE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"
#include "base/error.h"

struct event_base;
struct rank_pipe;

/* Called with each CHUNK that is read.  The callback may take over its
 * contents, which have room for a few more bytes.  An empty chunk marks the end
 * of the stream, and only then may the callback destroy the rank_pipe. */
typedef void (*rank_pipe_f)(struct buf *chunk, void *arg);

/* Create a pipe with an initial CREDIT.  Set *RANK_FD to its write end, which
 * is close-on-exec and which the caller closes.  On failure, return NULL with
 * ERROR set.
 *
 * With WANTS_TERMINAL, a pseudo-terminal takes the place of the pipe if the
 * host has one to spare.  It changes no byte, and is nobody's controlling
 * terminal. */
struct rank_pipe *rank_pipe_create(struct event_base *loop, size_t credit,
                                   bool wants_terminal, rank_pipe_f callback,
                                   void *arg, int *rank_fd,
                                   struct error *error);
void rank_pipe_destroy(struct rank_pipe *rank_pipe);

void rank_pipe_add_credit(struct rank_pipe *rank_pipe, size_t credit);

/* End the stream after the bytes that are already in the pipe, even if a
 * process still has the write end open. */
void rank_pipe_finish(struct rank_pipe *rank_pipe);

#endif
