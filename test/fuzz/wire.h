/* The frames of a link, in memory instead of on a TLS stream. */
#ifndef PCL_TEST_FUZZ_WIRE_H
#define PCL_TEST_FUZZ_WIRE_H

#include <string.h>

#include "mesh/frame.h"

/* Appends to WIRE the frame of MESSAGE at OFFSET, and returns the next one's
 * offset. */
static inline size_t wire_append_frame(struct buf *wire,
                                       const struct message *message, int to,
                                       size_t offset)
{
    const struct frame frame = frame_encode(message, to, offset);

    buf_append(wire, frame.header, sizeof(frame.header));
    buf_append(wire, frame.body, frame.length);
    return offset + frame.length;
}

/* Feeds WIRE to DECODER, at most STEP bytes at a time, until a frame or WIRE
 * ends.  Returns as frame_decoder_advance() does. */
static inline enum frame_result
wire_take_frame(struct reader *wire, struct frame_decoder *decoder, size_t step,
                struct message **whole, struct error *error)
{
    enum frame_result result = FRAME_INCOMPLETE;

    *whole = NULL;
    while (result == FRAME_INCOMPLETE && wire->left > 0) {
        size_t size = 0;
        char *room = frame_decoder_room(decoder, &size);

        size = size < wire->left ? size : wire->left;
        size = size < step ? size : step;
        memcpy(room, wire->next, size);
        *wire = reader_of(wire->next + size, wire->left - size);
        result = frame_decoder_advance(decoder, size, whole, error);
    }
    return result;
}

#endif
