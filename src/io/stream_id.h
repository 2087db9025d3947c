/* Identifies an output stream by its world (one MPI_COMM_WORLD of the job),
 * slot, rank and descriptor, and encodes those as a single number. */
#ifndef PCL_IO_STREAM_ID_H
#define PCL_IO_STREAM_ID_H

#include <stdint.h>

#include "base/buf.h"

/* A rank has two streams: 0 is stdout and 1 is stderr.  The launcher's own
 * messages form one more stream.  In slot 0 of the first world, a stream's
 * number is 2 * rank + stream. */
enum { STREAMS_PER_RANK = 2, STREAM_OF_LAUNCHER = -1 };

/* All fields are -1 for the launcher's stream. */
struct stream_id {
    int world;
    int slot;
    int rank;
    int stream;
};

int64_t stream_id_to_number(struct stream_id id);
struct stream_id stream_id_from_number(int64_t number);

enum { STREAM_ID_SIZE = 16 }; /* when packed */

/* Pack or unpack the number of a rank's stream.  STREAM_OF_LAUNCHER is not
 * valid here. */
void stream_id_pack(int64_t number, struct buf *out);
int64_t stream_id_unpack(struct reader *reader, int slot_count);

#endif
