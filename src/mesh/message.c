#include "mesh/message.h"

#include <stdlib.h>

struct message *message_create(enum channel channel, int kind, enum lane lane)
{
    struct message *message = xcalloc(1, sizeof(*message));

    atomic_init(&message->references, 1);
    message->channel = channel;
    message->kind = kind;
    message->lane = lane;
    return message;
}

struct message *message_ref(struct message *message)
{
    message->references++;
    return message;
}

void message_unref(struct message *message)
{
    if (message && --message->references == 0) {
        buf_release(&message->body);
        free(message);
    }
}

struct reader message_reader(const struct message *message)
{
    return reader_of(message->body.data, message->body.length);
}
