/* An entry is its slot, and then the offset in the body of an earlier entry's
 * contents, or 0 and its own contents: round, channel, kind and body. */
#include "mesh/bundle.h"

#include <limits.h>
#include <string.h>

#include "mesh/frame.h"

enum { ENTRY_OVERHEAD_MAX = 32 };

bool bundle_has_room(const struct bundle *bundle, const struct message *message)
{
    return bundle->body.length + ENTRY_OVERHEAD_MAX + message->body.length <=
           FRAME_BODY_MAX;
}

/* Return the offset of CONTENTS in the body, or 0 if they are not recent. */
static size_t bundle_find(const struct bundle *bundle,
                          const struct buf *contents)
{
    for (size_t i = 0; i < BUNDLE_RECENT_MAX; i++) {
        const struct bundle_span *span = &bundle->recent[i];

        if (span->length == contents->length &&
            memcmp(bundle->body.data + span->offset, contents->data,
                   span->length) == 0)
            return span->offset;
    }
    return 0;
}

void bundle_add(struct bundle *bundle, const struct bundle_entry *entry)
{
    const struct message *message = entry->message;
    struct buf contents = {0};

    buf_pack_int(&contents, entry->round);
    buf_pack_int(&contents, (int)message->channel);
    buf_pack_int(&contents, message->kind);
    buf_pack_bytes(&contents, buf_text(&message->body), message->body.length);
    size_t offset = bundle_find(bundle, &contents);
    buf_pack_int(&bundle->body, entry->slot);
    buf_pack_int(&bundle->body, (int)offset);
    if (offset == 0) {
        bundle->recent[bundle->span_count++ % BUNDLE_RECENT_MAX] =
            (struct bundle_span){bundle->body.length, contents.length};
        buf_append(&bundle->body, contents.data, contents.length);
    }
    buf_release(&contents);
}

struct buf bundle_take(struct bundle *bundle)
{
    const struct buf body = bundle->body;

    *bundle = (struct bundle){0};
    return body;
}

/* The caller holds the reference to ENTRY's message, even if READER fails. */
static void contents_unpack(struct reader *reader, enum lane lane,
                            struct bundle_entry *entry)
{
    size_t length = 0;

    entry->round = reader_int(reader, -1, INT_MAX);
    int channel = reader_int(reader, CHANNEL_MESH, CHANNEL_COUNT - 1);
    int kind = reader_int(reader, 0, UCHAR_MAX);
    const char *body = reader_bytes(reader, &length);
    entry->message = message_create((enum channel)channel, kind, lane);
    buf_append(&entry->message->body, body, length);
}

int bundle_unpack(const struct message *bundle, int slot_count,
                  bundle_entry_f callback, void *arg)
{
    const struct buf *body = &bundle->body;
    struct reader reader = message_reader(bundle);
    int rc = body->length <= FRAME_BODY_MAX ? 0 : -1;

    while (rc == 0 && reader.left > 0) {
        struct bundle_entry entry = {
            .slot = reader_int(&reader, 1, slot_count - 1)};
        size_t offset = (size_t)reader_int(&reader, 0, (int)body->length);
        struct reader earlier =
            reader_of(body->data + offset, body->length - offset);

        contents_unpack(offset ? &earlier : &reader, bundle->lane, &entry);
        rc = reader.failed || earlier.failed ? -1 : callback(&entry, arg);
        message_unref(entry.message);
    }
    return rc;
}
