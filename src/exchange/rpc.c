#include "exchange/rpc.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/timer.h"

enum rpc_kind {
    RPC_REQUEST, /* serial, topic, request */
    RPC_REPLY,   /* serial, status, data */
};

struct rpc_pending {
    struct rpc *rpc;
    int serial;
    struct rpc_gather_config config;
    int missing;            /* replies */
    struct timer *deadline; /* NULL for rpc_call() */
    TAILQ_ENTRY(rpc_pending) entry;
};

struct rpc {
    struct event_base *loop;
    struct mesh *mesh;
    struct {
        rpc_handler_f callback;
        void *arg;
    } handlers[RPC_TOPIC_COUNT];
    int serial;
    /* Oldest first, the order in which replies tend to arrive. */
    TAILQ_HEAD(, rpc_pending) pending;
};

void rpc_register(struct rpc *rpc, enum rpc_topic topic, rpc_handler_f handler,
                  void *arg)
{
    rpc->handlers[topic].callback = handler;
    rpc->handlers[topic].arg = arg;
}

static void rpc_finish(struct rpc_pending *call, int status,
                       struct reader *reply)
{
    TAILQ_REMOVE(&call->rpc->pending, call, entry);
    timer_destroy(call->deadline);
    call->config.done(status, reply, call->config.arg);
    free(call);
}

static void give_up_cb(void *call)
{
    rpc_finish(call, RPC_UNSERVED, &(struct reader){.next = ""});
}

static struct rpc_pending *rpc_send(struct rpc *rpc,
                                    const struct rpc_gather_config *config)
{
    struct message *message =
        message_create(CHANNEL_RPC, RPC_REQUEST, LANE_BULK);
    struct rpc_pending *call = xcalloc(1, sizeof(*call));

    rpc->serial = rpc->serial % INT_MAX + 1;
    *call = (struct rpc_pending){.rpc = rpc,
                                 .serial = rpc->serial,
                                 .config = *config,
                                 .missing = config->slot == MESSAGE_TO_ALL
                                                ? mesh_slot_count(rpc->mesh)
                                                : 1};
    TAILQ_INSERT_TAIL(&rpc->pending, call, entry);
    buf_pack_int(&message->body, rpc->serial);
    buf_pack_int(&message->body, (int)config->topic);
    if (config->request)
        buf_append(&message->body, config->request->data,
                   config->request->length);
    mesh_send(rpc->mesh, config->slot, message);
    return call;
}

void rpc_call(struct rpc *rpc, int slot, enum rpc_topic topic,
              const struct buf *request, rpc_reply_f callback, void *arg)
{
    rpc_send(rpc, &(struct rpc_gather_config){.slot = slot,
                                              .topic = topic,
                                              .request = request,
                                              .done = callback,
                                              .arg = arg});
}

void rpc_gather(struct rpc *rpc, const struct rpc_gather_config *config)
{
    struct rpc_pending *call = rpc_send(rpc, config);

    call->deadline = timer_create_oneshot(rpc->loop, give_up_cb, call);
    timer_start(call->deadline, config->timeout);
}

static struct message *reply_create(struct rpc_id id, int status,
                                    const struct buf *data)
{
    struct message *message = message_create(CHANNEL_RPC, RPC_REPLY, LANE_BULK);

    buf_pack_int(&message->body, id.serial);
    buf_pack_int(&message->body, status);
    if (data)
        buf_append(&message->body, data->data, data->length);
    return message;
}

void rpc_reply(struct rpc *rpc, struct rpc_id id, int status,
               const struct buf *data)
{
    mesh_send(rpc->mesh, id.slot, reply_create(id, status, data));
}

void rpc_reply_combined(struct rpc *rpc, struct rpc_id id, int status)
{
    mesh_reply(rpc->mesh, id.serial, reply_create(id, status, NULL));
}

/* A reply to a call that was cancelled or timed out is ignored. */
static int rpc_on_reply(struct rpc *rpc, struct rpc_id id, int status,
                        struct reader *reply)
{
    struct rpc_pending *call = TAILQ_FIRST(&rpc->pending);

    while (call && call->serial != id.serial)
        call = TAILQ_NEXT(call, entry);
    if (!call)
        return 0;
    if (call->config.replied &&
        call->config.replied(id.slot, status, reply, call->config.arg) < 0)
        return -1;
    if (--call->missing == 0)
        rpc_finish(call, call->deadline ? 0 : status, reply);
    return 0;
}

static int receive_cb(struct message *message, void *arg)
{
    struct rpc *rpc = arg;
    struct reader reader = message_reader(message);
    struct rpc_id id = {message->from, reader_int(&reader, 1, INT_MAX)};
    bool is_reply = message->kind == RPC_REPLY;
    int number = is_reply ? reader_int(&reader, INT_MIN, INT_MAX)
                          : reader_int(&reader, 0, RPC_TOPIC_COUNT - 1);

    if (reader.failed || message->kind > RPC_REPLY)
        return -1;
    if (is_reply)
        return rpc_on_reply(rpc, id, number, &reader);
    if (rpc->handlers[number].callback)
        return rpc->handlers[number].callback(id, &reader,
                                              rpc->handlers[number].arg);
    rpc_reply(rpc, id, RPC_UNSERVED, NULL);
    return 0;
}

struct rpc *rpc_create(struct event_base *loop, struct mesh *mesh)
{
    struct rpc *rpc = xcalloc(1, sizeof(*rpc));

    rpc->loop = loop;
    rpc->mesh = mesh;
    TAILQ_INIT(&rpc->pending);
    mesh_subscribe(mesh, CHANNEL_RPC, receive_cb, rpc);
    return rpc;
}

void rpc_cancel(struct rpc *rpc, const void *arg)
{
    for (struct rpc_pending *next = TAILQ_FIRST(&rpc->pending); next;) {
        struct rpc_pending *call = next;

        next = TAILQ_NEXT(call, entry);
        if (!arg || call->config.arg == arg)
            give_up_cb(call);
    }
}

void rpc_destroy(struct rpc *rpc)
{
    if (!rpc)
        return;
    mesh_subscribe(rpc->mesh, CHANNEL_RPC, NULL, NULL);
    rpc_cancel(rpc, NULL);
    free(rpc);
}
