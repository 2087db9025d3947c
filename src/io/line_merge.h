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
struct merge;

struct merge_config {

    size_t window; /* the most of one stream that is not yet written */
    bool label;
};

/* Write BYTES, whose contents may be taken.  They stand for CREDIT bytes of
 * STREAM; call merge_written() when that is done. */
typedef void (*merge_emit_f)(int64_t stream, struct buf *bytes, size_t credit,
                             void *arg);

struct merge *merge_create(struct event_base *loop,
                           const struct merge_config *config, merge_emit_f emit,
                           void *arg);
void merge_destroy(struct merge *merge);

void merge_put(struct merge *merge, int64_t number, const char *data,
               size_t length);

/* No more will come, from one stream or from any rank's. */
void merge_end(struct merge *merge, int64_t number);
void merge_end_all(struct merge *merge);

/* Returns the credit that is now due to the stream's source, which comes in few
 * and large amounts. */
size_t merge_written(struct merge *merge, int64_t number, size_t credit);

#endif
