/* Writes to the stdout or stderr of the launcher, or of a step, from a
 * dedicated thread.
 *
 * Those descriptors are shared with other processes, so we must not make them
 * non-blocking, and writes to a regular file would block anyway.  A stalled
 * reader must not stall the event loop, which has heartbeats to send. */
#ifndef PCL_IO_WRITER_H
#define PCL_IO_WRITER_H

#include "base/buf.h"
#include "base/error.h"

struct event_base;
struct writer;

/* Called on the event loop for each chunk, in order.  ERRNUM is 0, or the errno
 * of a failed write.  After a failure, later chunks are dropped and reported
 * with the same errno. */
typedef void (*writer_f)(int64_t tag, size_t credit, int errnum, void *arg);

/* Start a thread that writes to FD, or to a copy of it unless it is one of the
 * launcher's standard streams.  On failure, return NULL with ERROR set. */
struct writer *writer_create(struct event_base *loop, int fd, writer_f written,
                             void *arg, struct error *error);

/* Free WRITER and drop unwritten chunks.  This never waits for a blocked
 * write. */
void writer_destroy(struct writer *writer);

/* Queue the contents of BYTES as one chunk, leaving BYTES empty.  TAG and
 * CREDIT are passed to the callback. */
void writer_put(struct writer *writer, struct buf *bytes, int64_t tag,
                size_t credit);

/* Stop waiting for the reader: report all queued and future chunks with
 * ETIMEDOUT. */
void writer_give_up(struct writer *writer);

/* Return true if any bytes were written since the previous call. */
bool writer_has_progressed(struct writer *writer);

/* Return the number of chunks not yet reported to the callback. */
size_t writer_backlog(const struct writer *writer);

#endif
