#include "exchange/rpc.h"

#include <stdlib.h>
#include <sys/queue.h>

enum fetch_kind {
    FETCH_QUESTION, /* serial, topic, question */
    FETCH_ANSWER,   /* serial, status, data */
};

struct fetch {
    struct fetch_ticket ticket; /* with the slot that was asked */
    fetch_f callback;
    void *arg;
    TAILQ_ENTRY(fetch) entry;
};

struct fetches {
    struct mesh *mesh;
    struct {
        fetch_serve_f serve;
        void *arg;
    } servers[FETCH_TOPIC_COUNT];
    int serial;
    TAILQ_HEAD(, fetch) open; /* oldest first, as answers tend to come */
};

void fetches_serve(struct fetches *fetches, enum fetch_topic topic,
                   fetch_serve_f serve, void *arg)
{
    fetches->servers[topic].serve = serve;
    fetches->servers[topic].arg = arg;
}

void fetches_ask(struct fetches *fetches, int slot, enum fetch_topic topic,
                 const struct buf *question, fetch_f callback, void *arg)
{
    struct message *message =
        message_create(CHANNEL_FETCH, FETCH_QUESTION, LANE_BULK);
    struct fetch *fetch = xcalloc(1, sizeof(*fetch));

    fetches->serial = fetches->serial % INT_MAX + 1;
    fetch->ticket = (struct fetch_ticket){slot, fetches->serial};
    fetch->callback = callback;
    fetch->arg = arg;
    TAILQ_INSERT_TAIL(&fetches->open, fetch, entry);
    buf_pack_int(&message->body, fetches->serial);
    buf_pack_int(&message->body, (int)topic);
    buf_append(&message->body, question->data, question->length);
    mesh_send(fetches->mesh, slot, message);
}

void fetches_answer(struct fetches *fetches, struct fetch_ticket ticket,
                    int status, const struct buf *data)
{
    struct message *message =
        message_create(CHANNEL_FETCH, FETCH_ANSWER, LANE_BULK);

    buf_pack_int(&message->body, ticket.serial);
    buf_pack_int(&message->body, status);
    if (data)
        buf_append(&message->body, data->data, data->length);
    mesh_send(fetches->mesh, ticket.slot, message);
}

static void fetches_finish(struct fetches *fetches, struct fetch *fetch,
                           int status, struct reader *answer)
{
    TAILQ_REMOVE(&fetches->open, fetch, entry);
    fetch->callback(status, answer, fetch->arg);
    free(fetch);
}

/* It may be to one that was cancelled. */
static void fetches_on_answer(struct fetches *fetches,
                              struct fetch_ticket ticket, int status,
                              struct reader *answer)
{
    struct fetch *fetch = NULL;

    TAILQ_FOREACH (fetch, &fetches->open, entry) {
        if (fetch->ticket.slot == ticket.slot &&
            fetch->ticket.serial == ticket.serial) {
            fetches_finish(fetches, fetch, status, answer);
            return;
        }
    }
}

static int receive_cb(struct message *message, void *arg)
{
    struct fetches *fetches = arg;
    struct reader reader = message_reader(message);
    struct fetch_ticket ticket = {message->from,
                                  reader_int(&reader, 1, INT_MAX)};
    bool is_answer = message->kind == FETCH_ANSWER;
    int number = is_answer ? reader_int(&reader, INT_MIN, INT_MAX)
                           : reader_int(&reader, 0, FETCH_TOPIC_COUNT - 1);

    if (reader.failed || message->kind > FETCH_ANSWER)
        return -1;
    if (is_answer)
        fetches_on_answer(fetches, ticket, number, &reader);
    else if (fetches->servers[number].serve)
        return fetches->servers[number].serve(ticket, &reader,
                                              fetches->servers[number].arg);
    else
        fetches_answer(fetches, ticket, FETCH_UNSERVED, NULL);
    return 0;
}

struct fetches *fetches_create(struct mesh *mesh)
{
    struct fetches *fetches = xcalloc(1, sizeof(*fetches));

    fetches->mesh = mesh;
    TAILQ_INIT(&fetches->open);
    mesh_subscribe(mesh, CHANNEL_FETCH, receive_cb, fetches);
    return fetches;
}

void fetches_cancel(struct fetches *fetches, const void *arg)
{
    for (struct fetch *next = TAILQ_FIRST(&fetches->open); next;) {
        struct fetch *fetch = next;

        next = TAILQ_NEXT(fetch, entry);
        if (!arg || fetch->arg == arg)
            fetches_finish(fetches, fetch, FETCH_UNSERVED,
                           &(struct reader){.next = ""});
    }
}

void fetches_destroy(struct fetches *fetches)
{
    if (!fetches)
        return;
    mesh_subscribe(fetches->mesh, CHANNEL_FETCH, NULL, NULL);
    fetches_cancel(fetches, NULL);
    free(fetches);
}
