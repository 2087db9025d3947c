/* The number of a stream of output, which says whose it is. */
#ifndef PCL_IO_STREAM_ID_H
#define PCL_IO_STREAM_ID_H

#include <stdint.h>

#include "base/buf.h"

/* A rank has two streams, stdout and stderr.  The launcher's own lines are a
 * stream too.  In slot 0 of the first world, the number is 2 * rank + stream.
 */
enum { STREAMS_PER_RANK = 2, STREAM_OF_LAUNCHER = -1 };

/* All -1 for the launcher. */
struct stream_id {
    int world;
    int slot;
    int rank;
    int stream;
};

int64_t stream_id_to_number(struct stream_id stream_id);
struct stream_id stream_id_from_number(int64_t number);

/* Of a rank's. */
void stream_id_pack(int64_t number, struct buf *out);
int64_t stream_id_unpack(struct reader *reader, int slot_count);

#endif
