#include "mesh/frame.h"

#include <arpa/inet.h>
#include <assert.h>
#include <event2/buffer.h>

#include "base/job_limits.h"

/* The frames of LANE_FILES have FLAG_BULK too. */
enum { FLAG_BULK = 1, FLAG_MORE = 2, FLAG_FILES = 4 };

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

size_t frame_encode(const struct message *message, int to, size_t offset,
                    struct evbuffer *out)
{
    size_t left = message->body.length - offset;
    size_t length = left < FRAME_BODY_MAX ? left : FRAME_BODY_MAX;
    const struct header header = {
        .version = MESH_VERSION,
        .flags = (uint8_t)((message->lane != LANE_URGENT ? FLAG_BULK : 0) |
                           (message->lane == LANE_FILES ? FLAG_FILES : 0) |
                           (length < left ? FLAG_MORE : 0)),
        .channel = (uint8_t)message->channel,
        .kind = (uint8_t)message->kind,
        .from = htonl((uint32_t)message->from),
        .to = htonl((uint32_t)to),
        .length = htonl((uint32_t)length),
    };

    assert(message->lane != LANE_URGENT || length == left);
    if (evbuffer_expand(out, sizeof(header) + length) < 0)
        xcheck(NULL);
    evbuffer_add(out, &header, sizeof(header));
    evbuffer_add(out, buf_text(&message->body) + offset, length);
    return offset + length;
}

static bool header_is_valid(const struct header *header)
{
    int to = (int)ntohl(header->to);

    return header->flags <= (FLAG_BULK | FLAG_MORE | FLAG_FILES) &&
           (header->flags == 0 || header->flags & FLAG_BULK) &&
           header->channel < CHANNEL_COUNT && ntohl(header->from) < SLOTS_MAX &&
           to >= MESSAGE_TO_HOSTS && to < SLOTS_MAX &&
           ntohl(header->length) <= FRAME_BODY_MAX;
}

static bool header_continues(const struct header *header,
                             const struct message *partial)
{
    return header->channel == partial->channel &&
           header->kind == partial->kind &&
           (int)ntohl(header->from) == partial->from &&
           (int)ntohl(header->to) == partial->to &&
           partial->body.length + ntohl(header->length) <= MESSAGE_SIZE_MAX;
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

static enum frame_result header_peek(struct evbuffer *in,
                                     const struct message *partial,
                                     struct header *header, struct error *error)
{
    ev_ssize_t got = evbuffer_copyout(in, header, sizeof(*header));

    if (got > 0 && header->version != MESH_VERSION) {
        error_set(error,
                  "the launchers of this job use protocol versions %d and %d; "
                  "use the same release of " PACKAGE_NAME " in every slot",
                  MESH_VERSION, header->version);
        return FRAME_OTHER_VERSION;
    }
    if (got < FRAME_HEADER_SIZE)
        return FRAME_INCOMPLETE;
    if (!header_is_valid(header) || (partial && (header->flags & FLAG_BULK) &&
                                     !header_continues(header, partial))) {
        error_set(error, "it sent a malformed or oversized message");
        return FRAME_MALFORMED;
    }
    if (evbuffer_get_length(in) < sizeof(*header) + ntohl(header->length))
        return FRAME_INCOMPLETE;
    return FRAME_TAKEN;
}

enum frame_result frame_decode(struct evbuffer *in, struct message **partial,
                               struct message **whole, struct error *error)
{
    struct header header = {0};
    enum frame_result result = header_peek(in, *partial, &header, error);

    *whole = NULL;
    if (result != FRAME_TAKEN)
        return result;
    bool is_bulk = header.flags & FLAG_BULK;
    struct message *message =
        is_bulk && *partial ? *partial : header_to_message(&header);
    evbuffer_drain(in, sizeof(header));
    evbuffer_remove(in, buf_extend(&message->body, ntohl(header.length)),
                    ntohl(header.length));
    if (is_bulk)
        *partial = header.flags & FLAG_MORE ? message : NULL;
    if (!(header.flags & FLAG_MORE))
        *whole = message;
    return FRAME_TAKEN;
}
