/* The wire format between launchers.  A message is split into frames, each of
 * which starts with this header (sizes in bits):
 *
 *     version:8 flags:8 channel:8 kind:8 from:32 to:32 length:32
 *
 * The version must stay first, so that any two launchers can detect a mismatch.
 * Urgent frames may come between the frames of a bulk message; two bulk
 * messages never interleave. */
#ifndef PCL_MESH_FRAME_H
#define PCL_MESH_FRAME_H

#include <stddef.h>

#include "base/error.h"
#include "mesh/message.h"

enum {
    FRAME_HEADER_SIZE = 16,
    FRAME_BODY_MAX = 32768 - FRAME_HEADER_SIZE, /* two full TLS records */
};

enum frame_result {
    FRAME_INCOMPLETE, /* no input was consumed */
    FRAME_TAKEN,
    FRAME_MALFORMED,
    FRAME_OTHER_VERSION,
};

struct evbuffer;

/* Append to OUT the frame of MESSAGE that starts at OFFSET in its body.  Return
 * the next offset, which is the body's length after the last frame. */
size_t frame_encode(const struct message *message, int to, size_t offset,
                    struct evbuffer *out);

/* Consume one frame from IN.  *PARTIAL, initially NULL, holds an unfinished
 * bulk message between calls.  *WHOLE is set to the message that the frame
 * completed, or NULL.  The caller holds a reference to each.  FRAME_MALFORMED
 * and FRAME_OTHER_VERSION set ERROR. */
enum frame_result frame_decode(struct evbuffer *in, struct message **partial,
                               struct message **whole, struct error *error);

#endif
