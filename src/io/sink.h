/* Writes the ranks' merged output to the stdout and stderr of this launcher or
 * of a step.
 *
 * The source of each stream starts with a window of credit, counted in bytes,
 * and regains credit as its bytes are written.  So memory use is bounded, a
 * slow reader slows the ranks down, and a blocked stdout does not block
 * stderr. */
#ifndef PCL_IO_SINK_H
#define PCL_IO_SINK_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "io/line_merge.h"
#include "io/output_tail.h"

struct sink;

struct sink_ops {
    /* The source of STREAM may send BYTES more bytes. */
    void (*credit)(int64_t stream, size_t bytes, void *arg);
    /* A write to NAME, "stdout" or "stderr", has failed, and further output to
     * it is dropped.  Called at most once for each.  ERRNUM is the errno, or
     * ETIMEDOUT if the reader stalled after sink_set_deadline(). */
    void (*failed)(const char *name, int errnum, void *arg);
    /* sink_is_idle() has become true. */
    void (*idle)(void *arg);
};

/* Return each stream's window, in bytes, for a job of RANK_COUNT ranks. */
size_t sink_window(int rank_count);

struct sink_config {
    int rank_count;
    bool label;               /* prefix each line with its rank */
    int fds[2];               /* stdout and stderr; see writer_create() */
    struct output_tail *tail; /* gets a copy of the output; borrowed */
    /* For each of the FDS, whether it ends with an incomplete line.  The sink
     * reads this when it is created, and writes it when it is destroyed.  It is
     * borrowed, and may be NULL. */
    bool *is_line_open;
};

/* Return a new sink, or NULL with ERROR set. */
struct sink *sink_create(struct event_base *loop,
                         const struct sink_config *config,
                         const struct sink_ops *ops, void *arg,
                         struct error *error);
void sink_destroy(struct sink *sink);

/* Add a copy of DATA to STREAM.  A LENGTH of 0 ends the stream. */
void sink_put(struct sink *sink, int64_t stream, const char *data,
              size_t length);

/* Do the same with the contents of BYTES, which are moved and not copied. */
void sink_take(struct sink *sink, int64_t stream, struct buf *bytes);

void sink_end_all(struct sink *sink);

/* Write one of the launcher's own messages to stderr, between the ranks'
 * lines. */
void sink_log_msg(struct sink *sink, const char *text);

/* Write the launcher's own TEXT, which must be whole lines, to stdout. */
void sink_print(struct sink *sink, const char *text);

/* Write TEXT, whole lines that a rank logged through PMIx.  Logs have no flow
 * control, so if the reader is far behind, drop TEXT and return -1.  Otherwise
 * return 0. */
int sink_write_rank_log(struct sink *sink, bool to_stderr, const char *text);

/* Start giving up on any reader that accepts no output for a few seconds. */
void sink_set_deadline(struct sink *sink);

/* Give up on the readers now. */
void sink_give_up(struct sink *sink);

/* Return true if no write is queued or in progress. */
bool sink_is_idle(const struct sink *sink);

#endif
