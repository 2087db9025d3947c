/* Merges many streams of output into one, in whole lines.  No I/O.
 *
 * An unfinished line is kept back, but for two cases: it has grown too long
 * to keep, or it looks like rank 0's prompt.  Its stream then has the floor,
 * and the others wait until the line ends or its writer goes quiet. */
#ifndef PCL_IO_LINE_MERGE_H
#define PCL_IO_LINE_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "io/stream_id.h"

struct event_base;
struct line_merge;

struct line_merge_config {

    size_t window; /* the most of one stream that is not yet written */
    bool label;
};

/* Write BYTES, whose contents may be taken.  They stand for CREDIT bytes of
 * STREAM; call line_merge_written() when that is done. */
typedef void (*line_merge_emit_f)(int64_t stream, struct buf *bytes,
                                  size_t credit, void *arg);

struct line_merge *line_merge_create(struct event_base *loop,
                                     const struct line_merge_config *config,
                                     line_merge_emit_f emit, void *arg);
void line_merge_destroy(struct line_merge *merge);

void line_merge_put(struct line_merge *merge, int64_t number, const char *data,
                    size_t length);

/* No more will come, from one stream or from any rank's. */
void line_merge_end(struct line_merge *merge, int64_t number);
void line_merge_end_all(struct line_merge *merge);

/* Returns the credit that is now due to the stream's source, which comes in few
 * and large amounts. */
size_t line_merge_written(struct line_merge *merge, int64_t number,
                          size_t credit);

#endif
