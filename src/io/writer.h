/* Writes to the launcher's stdout or stderr from a thread of its own.
 *
 * Those descriptors are shared with other processes, so we may not make them
 * non-blocking, and a file would block anyway.  A stalled reader must not
 * stall the loop, which has heartbeats to send. */
#ifndef PCL_IO_WRITER_H
#define PCL_IO_WRITER_H

#include "base/buf.h"
#include "base/error.h"

struct event_base;
struct writer;

/* Called from the loop for each piece, in order.  NUMBER is 0, or the errno
 * of a failed write, after which later pieces are dropped with that too. */
typedef void (*writer_f)(int64_t tag, size_t credit, int number, void *arg);

/* NULL with ERROR set on failure. */
struct writer *writer_create(struct event_base *loop, int fd, writer_f written,
                             void *arg, struct error *error);

/* Never waits for a blocked write; what is unwritten is dropped. */
void writer_destroy(struct writer *writer);

/* Takes the contents of BYTES.  TAG and CREDIT are for the callback. */
void writer_put(struct writer *writer, struct buf *bytes, int64_t tag,
                size_t credit);

/* Stop waiting for the reader: report every piece, now and from now on, with
 * ETIMEDOUT. */
void writer_give_up(struct writer *writer);

/* Has the reader taken anything since the last call? */
bool writer_has_progressed(struct writer *writer);

/* How many pieces the callback has yet to report. */
size_t writer_backlog(const struct writer *writer);

#endif
