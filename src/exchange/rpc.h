/* Fetches: ask one slot a question, and get one answer.  Both are opaque here,
 * and so is the answer's status. */
#ifndef PCL_EXCHANGE_RPC_H
#define PCL_EXCHANGE_RPC_H

#include <limits.h>

#include "mesh/mesh.h"

struct fetches;

/* Each has one server in a slot, which gives the question its meaning. */
enum fetch_topic {
    FETCH_DATA,      /* what a rank has put */
    FETCH_BINDING,   /* where it runs */
    FETCH_PROCESSES, /* of a world's ranks in the slot */
    FETCH_SIGNAL,    /* to some of those */
    FETCH_LOG,       /* lines for the output */
    FETCH_REGISTRY,  /* at slot 0 */
    FETCH_SPAWN,     /* likewise */
    FETCH_TOPIC_COUNT,
};

/* The status of a question that nobody serves, or that was cancelled. */
enum { FETCH_UNSERVED = INT_MIN };

/* Who asked; a plain value, to be passed to fetches_answer() once. */
struct fetch_ticket {
    int slot;
    int serial;
};

/* QUESTION is borrowed.  Return -1, and do not answer, if it is malformed. */
typedef int (*fetch_serve_f)(struct fetch_ticket ticket,
                             struct reader *question, void *arg);

/* Called exactly once, from the loop or from fetches_cancel().  ANSWER is
 * borrowed. */
typedef void (*fetch_f)(int status, struct reader *answer, void *arg);

/* The mesh must outlive the result, and be sealed before anything is asked. */
struct fetches *fetches_create(struct mesh *mesh);
void fetches_destroy(struct fetches *fetches);

/* A NULL callback ends the service. */
void fetches_serve(struct fetches *fetches, enum fetch_topic topic,
                   fetch_serve_f serve, void *arg);

void fetches_ask(struct fetches *fetches, int slot, enum fetch_topic topic,
                 const struct buf *question, fetch_f callback, void *arg);

/* DATA may be NULL. */
void fetches_answer(struct fetches *fetches, struct fetch_ticket ticket,
                    int status, const struct buf *data);

/* Give up on the answers that are outstanding: all, or with ARG just its. */
void fetches_cancel(struct fetches *fetches, const void *arg);

#endif
