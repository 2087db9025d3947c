#include "exchange/fetch.h"

#include <limits.h>
#include <sys/queue.h>

enum fetch_kind {
    FETCH_QUESTION, /* serial, question */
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
    fetch_serve_f serve;
    void *arg;
    int serial;
    TAILQ_HEAD(, fetch) open; /* oldest first, as answers tend to come */
};

void fetches_ask(struct fetches *fetches, int slot, const struct buf *question,
                 fetch_f callback, void *arg)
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
    buf_append(&message->body, data->data, data->length);
    mesh_send(fetches->mesh, ticket.slot, message);
}

static int fetches_on_answer(struct fetches *fetches,
                             struct fetch_ticket ticket, struct reader *reader)
{
    size_t length = 0;
    int status = reader_int(reader, INT_MIN, INT_MAX);
    const char *data = reader_rest(reader, &length);
    struct fetch *fetch = NULL;

    TAILQ_FOREACH (fetch, &fetches->open, entry) {
        if (fetch->ticket.slot == ticket.slot &&
            fetch->ticket.serial == ticket.serial)
            break;
    }
    if (!fetch || !reader_finished(reader))
        return -1;
    TAILQ_REMOVE(&fetches->open, fetch, entry);
    fetch->callback(status, data, length, fetch->arg);
    free(fetch);
    return 0;
}

static int receive_cb(struct message *message, void *arg)
{
    struct fetches *fetches = arg;
    struct reader reader = message_reader(message);
    struct fetch_ticket ticket = {message->from,
                                  reader_int(&reader, 1, INT_MAX)};

    if (message->kind == FETCH_QUESTION)
        return fetches->serve(ticket, &reader, fetches->arg);
    if (message->kind == FETCH_ANSWER)
        return fetches_on_answer(fetches, ticket, &reader);
    return -1;
}

struct fetches *fetches_create(struct mesh *mesh, fetch_serve_f serve,
                               void *arg)
{
    struct fetches *fetches = xcalloc(1, sizeof(*fetches));

    fetches->mesh = mesh;
    fetches->serve = serve;
    fetches->arg = arg;
    TAILQ_INIT(&fetches->open);
    mesh_subscribe(mesh, CHANNEL_FETCH, receive_cb, fetches);
    return fetches;
}

void fetches_destroy(struct fetches *fetches, int status)
{
    if (!fetches)
        return;
    mesh_subscribe(fetches->mesh, CHANNEL_FETCH, NULL, NULL);
    for (struct fetch *next = TAILQ_FIRST(&fetches->open); next;) {
        struct fetch *fetch = next;

        next = TAILQ_NEXT(fetch, entry);
        fetch->callback(status, NULL, 0, fetch->arg);
        free(fetch);
    }
    free(fetches);
}
