#include "mesh/frame.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#include "base/job_limits.h"

/* The frames of LANE_FILES have FLAG_BULK too. */
enum { FLAG_BULK = 1, FLAG_FILES = 2 };

/* A header alone makes the receiver allocate at most this much.  A larger body
 * has its own mapping, which grows without being copied. */
enum { RESERVE_MAX = 2 << 20 };

struct header {
    uint8_t version;
    uint8_t flags;
    uint8_t channel;
    uint8_t kind;
    uint32_t from;
    uint32_t to;
    uint32_t length;
};

static_assert(sizeof(struct header) == FRAME_HEADER_SIZE, "no padding");

static size_t frame_length(size_t left)
{
    return left < FRAME_BODY_MAX ? left : FRAME_BODY_MAX;
}

struct frame frame_encode(const struct message *message, int to, size_t offset)
{
    size_t left = message->body.length - offset;
    struct frame frame = {.body = buf_text(&message->body) + offset,
                          .length = frame_length(left)};
    const struct header header = {
        .version = MESH_VERSION,
        .flags = (uint8_t)((message->lane != LANE_URGENT ? FLAG_BULK : 0) |
                           (message->lane == LANE_FILES ? FLAG_FILES : 0)),
        .channel = (uint8_t)message->channel,
        .kind = (uint8_t)message->kind,
        .from = htonl((uint32_t)message->from),
        .to = htonl((uint32_t)to),
        .length = htonl((uint32_t)left),
    };

    assert(message->lane != LANE_URGENT || frame.length == left);
    memcpy(frame.header, &header, sizeof(header));
    return frame;
}

static bool header_is_valid(const struct header *header)
{
    int to = (int)ntohl(header->to);
    size_t length_max = header->flags ? MESSAGE_SIZE_MAX : FRAME_BODY_MAX;

    return header->flags <= (FLAG_BULK | FLAG_FILES) &&
           (header->flags == 0 || header->flags & FLAG_BULK) &&
           header->channel < CHANNEL_COUNT && ntohl(header->from) < SLOTS_MAX &&
           to >= MESSAGE_TO_HOSTS && to < SLOTS_MAX &&
           ntohl(header->length) <= length_max;
}

static bool header_continues(const struct header *header,
                             const struct frame_decoder *decoder)
{
    const struct message *partial = decoder->partial;

    return header->channel == partial->channel &&
           header->kind == partial->kind &&
           (int)ntohl(header->from) == partial->from &&
           (int)ntohl(header->to) == partial->to &&
           ntohl(header->length) == decoder->partial_left;
}

static struct message *header_to_message(const struct header *header)
{
    enum lane lane = header->flags & FLAG_FILES  ? LANE_FILES
                     : header->flags & FLAG_BULK ? LANE_BULK
                                                 : LANE_URGENT;
    struct message *message =
        message_create(header->channel, header->kind, lane);

    message->from = (int)ntohl(header->from);
    message->to = (int)ntohl(header->to);
    return message;
}

void frame_decoder_release(struct frame_decoder *decoder)
{
    message_unref(decoder->current);
    message_unref(decoder->partial);
    *decoder = (struct frame_decoder){0};
}

char *frame_decoder_room(struct frame_decoder *decoder, size_t *size)
{
    if (!decoder->current) {
        *size = FRAME_HEADER_SIZE - decoder->header_length;
        return decoder->header + decoder->header_length;
    }
    const struct buf *body = &decoder->current->body;

    *size = decoder->body_left;
    return body->data + body->length - decoder->body_left;
}

static void body_prepare(struct buf *body, size_t length)
{
    size_t size = length < RESERVE_MAX ? length : RESERVE_MAX;

    buf_reserve(body, size);
    alloc_populate(body->data, size);
}

/* Start on the body of the frame whose header is complete.  Return -1 if the
 * header is malformed. */
static int frame_decoder_begin_body(struct frame_decoder *decoder)
{
    struct header header;

    memcpy(&header, decoder->header, sizeof(header));
    bool is_bulk = header.flags & FLAG_BULK;
    bool continues = is_bulk && decoder->partial;
    size_t left = ntohl(header.length);

    if (!header_is_valid(&header) ||
        (continues && !header_continues(&header, decoder)))
        return -1;
    decoder->header_length = 0;
    decoder->body_left = frame_length(left);
    decoder->current =
        continues ? decoder->partial : header_to_message(&header);
    if (is_bulk) {
        decoder->partial = NULL;
        decoder->partial_left = left - decoder->body_left;
    }
    if (!continues)
        body_prepare(&decoder->current->body, left);
    buf_extend(&decoder->current->body, decoder->body_left);
    return 0;
}

static enum frame_result
frame_decoder_check_header(struct frame_decoder *decoder, struct error *error)
{
    uint8_t version = (uint8_t)decoder->header[0];

    if (version != MESH_VERSION) {
        error_set(error,
                  "the launchers of this job use protocol versions %d and %d; "
                  "use the same release of " PACKAGE_NAME " in every slot",
                  MESH_VERSION, version);
        return FRAME_OTHER_VERSION;
    }
    if (decoder->header_length == FRAME_HEADER_SIZE &&
        frame_decoder_begin_body(decoder) < 0) {
        error_set(error, "it sent a malformed or oversized message");
        return FRAME_MALFORMED;
    }
    return FRAME_INCOMPLETE;
}

enum frame_result frame_decoder_advance(struct frame_decoder *decoder,
                                        size_t count, struct message **whole,
                                        struct error *error)
{
    enum frame_result result = FRAME_INCOMPLETE;

    *whole = NULL;
    if (decoder->current) {
        decoder->body_left -= count;
    } else {
        decoder->header_length += count;
        result = frame_decoder_check_header(decoder, error);
    }
    if (!decoder->current || decoder->body_left > 0)
        return result;
    if (decoder->current->lane != LANE_URGENT && decoder->partial_left > 0)
        decoder->partial = decoder->current;
    else
        *whole = decoder->current;
    decoder->current = NULL;
    return FRAME_TAKEN;
}
