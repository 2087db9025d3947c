/* Where the ranks' output ends up: this launcher's stdout and stderr.
 *
 * A stream's source starts with a window of credit, and gets it back as its
 * bytes are written.  So memory is bounded, a slow reader slows the ranks,
 * and a blocked stdout does not block stderr. */
#ifndef PCL_IO_SINK_H
#define PCL_IO_SINK_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "io/line_merge.h"

struct sink;

struct sink_ops {
    void (*credit)(int64_t stream, size_t bytes, void *arg);
    /* Once for each descriptor; what is meant for it is dropped from then on.
     * NUMBER is an errno, ETIMEDOUT after sink_set_deadline(). */
    void (*failed)(const char *name, int number, void *arg);
    /* sink_is_idle() has become true. */
    void (*idle)(void *arg);
};

/* Each stream's window in a job of that size. */
size_t sink_window(int rank_count);

/* NULL with ERROR set on failure. */
struct sink *sink_create(struct event_base *loop, int rank_count, bool label,
                         const struct sink_ops *ops, void *arg,
                         struct error *error);
void sink_destroy(struct sink *sink);

/* A LENGTH of 0 ends the stream. */
void sink_put(struct sink *sink, int64_t stream, const char *data,
              size_t length);
void sink_end_all(struct sink *sink);

/* Write one of the launcher's own messages, between the ranks' lines. */
void sink_log_msg(struct sink *sink, const char *text);

/* Write TEXT, whole lines of the launcher's own, to stdout. */
void sink_print(struct sink *sink, const char *text);

/* Likewise for a rank's log, which has no credit.  -1 if the reader is far
 * behind. */
int sink_write_rank_log(struct sink *sink, bool to_stderr, const char *text);

/* From now on, give up on a reader that takes nothing for some seconds. */
void sink_set_deadline(struct sink *sink);

bool sink_is_idle(const struct sink *sink);

#endif
