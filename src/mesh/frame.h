/* The wire format.  A message is cut into frames, each behind this header:
 *
 *     version:8 flags:8 channel:8 kind:8 from:32 to:32 length:32
 *
 * The version comes first in every version, so that any two launchers can
 * tell that they differ.  Urgent frames may come between those of a bulk
 * message; two bulk messages never mix. */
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
    FRAME_INCOMPLETE, /* nothing was taken */
    FRAME_TAKEN,
    FRAME_MALFORMED,
    FRAME_OTHER_VERSION,
};

struct evbuffer;

/* Append the frame of MESSAGE that starts at OFFSET in its body.  Returns the
 * next offset, which is the body's length after the last frame. */
size_t frame_encode(const struct message *message, int to, size_t offset,
                    struct evbuffer *out);

/* Take one frame from IN.  *PARTIAL, at first NULL, holds an unfinished bulk
 * message between calls.  *WHOLE is the message that the frame finished, or
 * NULL.  The caller holds a reference to each.  The last two results set
 * ERROR. */
enum frame_result frame_decode(struct evbuffer *in, struct message **partial,
                               struct message **whole, struct error *error);

#endif
