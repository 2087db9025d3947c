/* Fetches: ask one slot a question, and get one answer.  Both are opaque here,
 * and so is the answer's status. */
#ifndef PCL_EXCHANGE_RPC_H
#define PCL_EXCHANGE_RPC_H

#include <limits.h>

#include "mesh/mesh.h"

struct rpc;

/* Each has one server in a slot, which gives the question its meaning. */
enum rpc_topic {
    RPC_DMODEX,    /* what a rank has put */
    RPC_BINDING,   /* where it runs */
    RPC_PROCESSES, /* of a world's ranks in the slot */
    RPC_SIGNAL,    /* to some of those */
    RPC_LOG,       /* lines for the output */
    RPC_NAMES,     /* at slot 0 */
    RPC_SPAWN,     /* likewise */
    RPC_TOPIC_COUNT,
};

/* The status of a question that nobody serves, or that was cancelled. */
enum { RPC_UNSERVED = INT_MIN };

/* Who asked; a plain value, to be passed to rpc_reply() once. */
struct rpc_id {
    int slot;
    int serial;
};

/* REQUEST is borrowed.  Return -1, and do not answer, if it is malformed. */
typedef int (*rpc_handler_f)(struct rpc_id id, struct reader *request,
                             void *arg);

/* Called exactly once, from the loop or from rpc_cancel().  REPLY is
 * borrowed. */
typedef void (*rpc_reply_f)(int status, struct reader *reply, void *arg);

/* The mesh must outlive the result, and be sealed before anything is asked. */
struct rpc *rpc_create(struct mesh *mesh);
void rpc_destroy(struct rpc *rpc);

/* A NULL callback ends the service. */
void rpc_register(struct rpc *rpc, enum rpc_topic topic, rpc_handler_f serve,
                  void *arg);

void rpc_call(struct rpc *rpc, int slot, enum rpc_topic topic,
              const struct buf *request, rpc_reply_f callback, void *arg);

/* DATA may be NULL. */
void rpc_reply(struct rpc *rpc, struct rpc_id id, int status,
               const struct buf *data);

/* Give up on the answers that are outstanding: all, or with ARG just its. */
void rpc_cancel(struct rpc *rpc, const void *arg);

#endif
