/* Merges many streams of output into one, in whole lines.  No I/O.
 *
 * An unfinished line is kept back, but for two cases: it has grown too long
 * to keep, or it looks like rank 0's prompt.  Its stream then has the floor,
 * and the others wait until the line ends or its writer goes quiet. */
#ifndef PCL_RANKS_MERGE_H
#define PCL_RANKS_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"

struct event_base;
struct merge;

/* A rank has two streams, numbered 2 * rank for stdout and one more for
 * stderr.  The launcher's own lines are a stream too. */
enum { STREAMS_PER_RANK = 2, STREAM_OF_LAUNCHER = -1 };

struct merge_config {
    int rank_count;
    size_t window; /* the most of one stream that is not yet written */
    bool label;
};

/* Write BYTES, whose contents may be taken.  They stand for CREDIT bytes of
 * STREAM; call merge_written() when that is done. */
typedef void (*merge_emit_f)(int stream, struct buf *bytes, size_t credit,
                             void *arg);

struct merge *merge_create(struct event_base *loop,
                           const struct merge_config *config, merge_emit_f emit,
                           void *arg);
void merge_destroy(struct merge *merge);

void merge_put(struct merge *merge, int number, const char *data,
               size_t length);

/* No more will come, from one stream or from any rank's. */
void merge_end(struct merge *merge, int number);
void merge_end_all(struct merge *merge);

void merge_written(struct merge *merge, int number);

#endif
