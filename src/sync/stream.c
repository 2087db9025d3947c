#include "sync/stream.h"

#include <stdatomic.h>
#include <stdlib.h>

struct sender {
    struct worker *worker;
    struct archiver *archiver;
    int kind;
    sender_f callback;
    void *arg;
    atomic_bool is_destroyed;
};

struct receiver {
    struct worker *worker;
    const char *directory;
    struct merge *merge;
    int slot;
    struct extractor *extractor; /* NULL until the first chunk is written */
    int queued_count;
    receiver_f callback;
    void *arg;
    atomic_bool is_destroyed;
};

/* A chunk on its way through the worker. */
struct outgoing {
    struct sender *sender;
    struct message *message;
    bool is_last;
};

struct incoming {
    struct receiver *receiver;
    struct message *message;
    struct receipt receipt;
};

struct sender *sender_create(struct worker *worker, struct archiver *archiver,
                             int kind, sender_f callback, void *arg)
{
    struct sender *sender = xcalloc(1, sizeof(*sender));

    *sender = (struct sender){worker, archiver, kind, callback, arg, false};
    return sender;
}

static void close_sender_cb(void *sender)
{
    archiver_destroy(((struct sender *)sender)->archiver);
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    sender->is_destroyed = true;
    worker_submit(sender->worker, close_sender_cb, free, sender);
}

static void stop_cb(void *sender)
{
    archiver_stop(((struct sender *)sender)->archiver);
}

void sender_stop(struct sender *sender)
{
    if (sender)
        worker_submit(sender->worker, stop_cb, NULL, sender);
}

static void read_cb(void *arg)
{
    struct outgoing *chunk = arg;

    if (!chunk->sender->is_destroyed)
        chunk->is_last =
            archiver_write(chunk->sender->archiver, &chunk->message->body);
}

static void read_done_cb(void *arg)
{
    struct outgoing *chunk = arg;
    const struct sender *sender = chunk->sender;

    if (!sender->is_destroyed && chunk->message->body.length > 0)
        sender->callback(chunk->message, chunk->is_last, sender->arg);
    else
        message_unref(chunk->message);
    free(chunk);
}

void sender_add_credit(struct sender *sender, int chunks)
{
    for (int i = 0; i < chunks; i++) {
        struct outgoing *chunk = xcalloc(1, sizeof(*chunk));

        *chunk = (struct outgoing){
            sender, message_create(CHANNEL_FILES, sender->kind, LANE_FILES),
            false};
        worker_submit(sender->worker, read_cb, read_done_cb, chunk);
    }
}

struct receiver *receiver_create(struct worker *worker, const char *directory,
                                 struct merge *merge, int slot,
                                 receiver_f callback, void *arg)
{
    struct receiver *receiver = xcalloc(1, sizeof(*receiver));

    *receiver = (struct receiver){.worker = worker,
                                  .directory = directory,
                                  .merge = merge,
                                  .slot = slot,
                                  .callback = callback,
                                  .arg = arg};
    return receiver;
}

static void close_receiver_cb(void *receiver)
{
    extractor_destroy(((struct receiver *)receiver)->extractor);
}

void receiver_destroy(struct receiver *receiver)
{
    if (!receiver)
        return;
    receiver->is_destroyed = true;
    worker_submit(receiver->worker, close_receiver_cb, free, receiver);
}

static void write_cb(void *arg)
{
    struct incoming *chunk = arg;
    struct receiver *receiver = chunk->receiver;
    struct reader reader = message_reader(chunk->message);

    if (receiver->is_destroyed)
        return;
    if (!receiver->extractor)
        receiver->extractor = extractor_create(receiver->directory,
                                               receiver->merge, receiver->slot);
    enum extract_result result = extractor_read(receiver->extractor, &reader);
    if (result == EXTRACT_MORE)
        return;
    chunk->receipt =
        (struct receipt){true, extractor_sender_error(receiver->extractor),
                         extractor_error(receiver->extractor)};
    if (result == EXTRACT_MALFORMED)
        error_set(&chunk->receipt.error, "the stream of files is malformed");
}

static void write_done_cb(void *arg)
{
    struct incoming *chunk = arg;
    struct receiver *receiver = chunk->receiver;

    receiver->queued_count--;
    if (!receiver->is_destroyed)
        receiver->callback(&chunk->receipt, receiver->arg);
    message_unref(chunk->message);
    free(chunk);
}

int receiver_put(struct receiver *receiver, struct message *message)
{
    if (receiver->queued_count == STREAM_WINDOW)
        return -1;
    struct incoming *chunk = xcalloc(1, sizeof(*chunk));
    chunk->receiver = receiver;
    chunk->message = message_ref(message);
    receiver->queued_count++;
    worker_submit(receiver->worker, write_cb, write_done_cb, chunk);
    return 0;
}
