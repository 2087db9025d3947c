/* Merges the ranks' output streams into one, in whole lines.  This unit does no
 * I/O; the merged bytes go to a callback.
 *
 * An incomplete line is held back, unless it has grown too long to buffer or
 * looks like a prompt from rank 0.  Once part of a line has been emitted, the
 * other streams wait until the line ends or its stream stalls.
 *
 * Streams are identified by the numbers of stream_id.h.  Flow control is by
 * credit: a stream's source may send only as many bytes as it has credit for,
 * and regains the credit after they are written. */
#ifndef PCL_IO_LINE_MERGE_H
#define PCL_IO_LINE_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "io/stream_id.h"

struct event_base;
struct line_merge;

struct line_merge_config {
    size_t window;     /* limit on each stream's unwritten bytes */
    bool label;        /* prefix each line with its rank */
    bool is_line_open; /* earlier output has ended with an incomplete line */
};

/* Called to write BYTES; the callback may take over their contents.  BYTES
 * represent CREDIT bytes of STREAM's input, plus any labels and newline that
 * were added.  Call line_merge_written() when they have been written. */
typedef void (*line_merge_emit_f)(int64_t stream, struct buf *bytes,
                                  size_t credit, void *arg);

struct line_merge *line_merge_create(struct event_base *loop,
                                     const struct line_merge_config *config,
                                     line_merge_emit_f emit, void *arg);
void line_merge_destroy(struct line_merge *merge);

/* Move the contents of BYTES to the end of the stream NUMBER. */
void line_merge_take(struct line_merge *merge, int64_t number,
                     struct buf *bytes);

/* Add a copy of DATA to the stream NUMBER. */
void line_merge_put(struct line_merge *merge, int64_t number, const char *data,
                    size_t length);

/* Mark the end of the stream NUMBER, or of all the ranks' streams. */
void line_merge_end(struct line_merge *merge, int64_t number);
void line_merge_end_all(struct line_merge *merge);

/* Return whether the output so far ends with an incomplete line of text. */
bool line_merge_is_line_open(const struct line_merge *merge);

/* Record that an emitted chunk, worth CREDIT, has been written.  Return the
 * credit to send to the stream's source.  Credit is returned in large batches,
 * so the result is often 0. */
size_t line_merge_written(struct line_merge *merge, int64_t number,
                          size_t credit);

#endif
