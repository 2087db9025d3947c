/* Remote procedure calls between the launchers of a job: one request to a slot,
 * and one reply.  The request, the reply and its status are opaque here. */
#ifndef PCL_EXCHANGE_RPC_H
#define PCL_EXCHANGE_RPC_H

#include <limits.h>

#include "mesh/mesh.h"

struct rpc;

/* Each topic has one handler in a slot, which defines the request's format. */
enum rpc_topic {
    RPC_DMODEX,             /* the PMIx data that a rank has put */
    RPC_BINDING,            /* a rank's binding */
    RPC_PROCESSES,          /* list a world's ranks in the slot */
    RPC_SIGNAL,             /* signal some of a world's ranks in the slot */
    RPC_LOG,                /* lines for the job's output */
    RPC_NAMES,              /* publish, look up or unpublish names; to slot 0 */
    RPC_SPAWN,              /* spawn a new world; to slot 0 */
    RPC_RANK_STATUS,        /* which of a world's ranks wait in a fence */
    RPC_ISLAND_SYNC,        /* reply once the rank's state is up to date */
    RPC_FAULT_SYNC,         /* reply once every failure so far is reported */
    RPC_STALL_PROBE,        /* whether the slot's ranks are all stuck in MPI */
    RPC_DIRECTORY_PROBE,    /* whether the slot's directory is not slot 0's */
    RPC_DIRECTORY_IDENTITY, /* where the slot's directory is on its host */
    RPC_HOST_COPY_PROBE, /* whether the slot can copy from its host's first */
    RPC_STACKS,          /* the stacks of the ranks in the slot's subtree */
    RPC_SLOT_STATUS,     /* what the slot's ranks are doing */
    RPC_TOPIC_COUNT,
};

/* The status of a request that has no handler, was cancelled or timed out. */
enum { RPC_UNSERVED = INT_MIN };

/* Identifies a request.  It may be copied, and is passed to rpc_reply()
 * once. */
struct rpc_id {
    int slot;
    int serial;
};

/* Handle REQUEST, which is borrowed.  If it is malformed, return -1 and do not
 * reply. */
typedef int (*rpc_handler_f)(struct rpc_id id, struct reader *request,
                             void *arg);

/* The callback runs exactly once, from the event loop or from rpc_cancel().
 * REPLY is borrowed. */
typedef void (*rpc_reply_f)(int status, struct reader *reply, void *arg);

/* MESH must outlive the result, and be sealed before the first rpc_call(). */
struct rpc *rpc_create(struct event_base *loop, struct mesh *mesh);
void rpc_destroy(struct rpc *rpc);

/* Set the handler of TOPIC.  A NULL HANDLER removes it. */
void rpc_register(struct rpc *rpc, enum rpc_topic topic, rpc_handler_f handler,
                  void *arg);

void rpc_call(struct rpc *rpc, int slot, enum rpc_topic topic,
              const struct buf *request, rpc_reply_f callback, void *arg);

/* The slots that rpc_gather() calls, and what it does with their replies. */
struct rpc_gather_config {
    int slot; /* or MESSAGE_TO_ALL */
    enum rpc_topic topic;
    const struct buf *request; /* may be NULL */
    double timeout;            /* seconds */
    /* Take one slot's REPLY.  Return -1 if it is malformed.  May be NULL. */
    int (*replied)(int slot, int status, struct reader *reply, void *arg);
    /* Called exactly once: with status 0 after the last reply, or with
     * RPC_UNSERVED after the timeout or from rpc_cancel(). */
    rpc_reply_f done;
    void *arg;
};

/* Call one slot or, from slot 0, all of them, with a deadline. */
void rpc_gather(struct rpc *rpc, const struct rpc_gather_config *config);

/* Send the reply to request ID.  DATA may be NULL. */
void rpc_reply(struct rpc *rpc, struct rpc_id id, int status,
               const struct buf *data);

/* Do the same for a request that slot 0 has sent to all slots, and whose
 * replies it needs only together; see mesh_reply(). */
void rpc_reply_combined(struct rpc *rpc, struct rpc_id id, int status);

/* Complete with RPC_UNSERVED the outstanding calls that were made with ARG, or
 * all of them if ARG is NULL. */
void rpc_cancel(struct rpc *rpc, const void *arg);

#endif
