#include "exchange/rpc.h"

#include <stdlib.h>
#include <sys/queue.h>

enum rpc_kind {
    RPC_REQUEST, /* serial, topic, request */
    RPC_REPLY,   /* serial, status, data */
};

struct rpc_pending {
    struct rpc_id id; /* its slot is the request's destination */
    rpc_reply_f callback;
    void *arg;
    TAILQ_ENTRY(rpc_pending) entry;
};

struct rpc {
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

void rpc_call(struct rpc *rpc, int slot, enum rpc_topic topic,
              const struct buf *request, rpc_reply_f callback, void *arg)
{
    struct message *message =
        message_create(CHANNEL_RPC, RPC_REQUEST, LANE_BULK);
    struct rpc_pending *call = xcalloc(1, sizeof(*call));

    rpc->serial = rpc->serial % INT_MAX + 1;
    call->id = (struct rpc_id){slot, rpc->serial};
    call->callback = callback;
    call->arg = arg;
    TAILQ_INSERT_TAIL(&rpc->pending, call, entry);
    buf_pack_int(&message->body, rpc->serial);
    buf_pack_int(&message->body, (int)topic);
    buf_append(&message->body, request->data, request->length);
    mesh_send(rpc->mesh, slot, message);
}

void rpc_reply(struct rpc *rpc, struct rpc_id id, int status,
               const struct buf *data)
{
    struct message *message = message_create(CHANNEL_RPC, RPC_REPLY, LANE_BULK);

    buf_pack_int(&message->body, id.serial);
    buf_pack_int(&message->body, status);
    if (data)
        buf_append(&message->body, data->data, data->length);
    mesh_send(rpc->mesh, id.slot, message);
}

static void rpc_finish(struct rpc *rpc, struct rpc_pending *call, int status,
                       struct reader *reply)
{
    TAILQ_REMOVE(&rpc->pending, call, entry);
    call->callback(status, reply, call->arg);
    free(call);
}

/* A reply to a cancelled call matches nothing, and is ignored. */
static void rpc_on_reply(struct rpc *rpc, struct rpc_id id, int status,
                         struct reader *reply)
{
    struct rpc_pending *call = NULL;

    TAILQ_FOREACH (call, &rpc->pending, entry) {
        if (call->id.slot == id.slot && call->id.serial == id.serial) {
            rpc_finish(rpc, call, status, reply);
            return;
        }
    }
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
        rpc_on_reply(rpc, id, number, &reader);
    else if (rpc->handlers[number].callback)
        return rpc->handlers[number].callback(id, &reader,
                                              rpc->handlers[number].arg);
    else
        rpc_reply(rpc, id, RPC_UNSERVED, NULL);
    return 0;
}

struct rpc *rpc_create(struct mesh *mesh)
{
    struct rpc *rpc = xcalloc(1, sizeof(*rpc));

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
        if (!arg || call->arg == arg)
            rpc_finish(rpc, call, RPC_UNSERVED, &(struct reader){.next = ""});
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
