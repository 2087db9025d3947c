/* The wire format between launchers.  A message is split into frames, each of
 * which starts with this header (sizes in bits):
 *
 *     version:8 flags:8 channel:8 kind:8 from:32 to:32 length:32
 *
 * The length counts the message's bytes from this frame on, so that a receiver
 * can allocate the body once.  A frame holds at most FRAME_BODY_MAX of them.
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
    FRAME_INCOMPLETE,
    FRAME_TAKEN,
    FRAME_MALFORMED,
    FRAME_OTHER_VERSION,
};

struct frame {
    char header[FRAME_HEADER_SIZE];
    const char *body; /* points into the message */
    size_t length;    /* of the body */
};

/* Return the frame of MESSAGE that starts at OFFSET in its body. */
struct frame frame_encode(const struct message *message, int to, size_t offset);

/* Assembles messages from a stream, which its user reads straight into the
 * messages' bodies.  A zeroed decoder is at the start of a stream. */
struct frame_decoder {
    char header[FRAME_HEADER_SIZE];
    size_t header_length;    /* received so far */
    size_t body_left;        /* of the frame whose header is complete */
    struct message *current; /* that frame's message */
    struct message *partial; /* an unfinished bulk message, between frames */
    size_t partial_left;     /* what its further frames must hold */
};

void frame_decoder_release(struct frame_decoder *decoder);

/* Return where the stream's next bytes belong, and set *SIZE to how many do. */
char *frame_decoder_room(struct frame_decoder *decoder, size_t *size);

/* Accept the COUNT bytes that were put there.  Return FRAME_TAKEN if they end a
 * frame.  *WHOLE is set to the message that they complete, for which the caller
 * holds a reference, or to NULL.  FRAME_MALFORMED and FRAME_OTHER_VERSION set
 * ERROR, and end the stream. */
enum frame_result frame_decoder_advance(struct frame_decoder *decoder,
                                        size_t count, struct message **whole,
                                        struct error *error);

#endif
