/* A finite state machine that is defined by a table of states and a table of
 * rules, and a queue for the actions that its handlers request.  Handlers do no
 * I/O: the machine's owner takes the actions from the queue and performs them.
 */
#ifndef PCL_BASE_FSM_H
#define PCL_BASE_FSM_H

#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"

/* Event 0 is reserved for "none", in every machine. */
enum { FSM_NO_EVENT = 0 };

/* The bit of STATE in a rule's set of states. */
#define FSM_IN(state) (1U << (state))

/* OWNER is the machine's, and DATA describes the event that fsm_post() was
 * given.  Return an event to be handled next, or FSM_NO_EVENT. */
typedef int (*fsm_handler_f)(void *owner, const void *data);

struct fsm_state {
    const char *name;
    fsm_handler_f enter; /* may be NULL */
};

/* In one of STATES, EVENT calls HANDLER or, if that is NULL, leads to the state
 * NEXT.  The first rule that matches applies. */
struct fsm_rule {
    unsigned states;
    int event;
    int next;
    fsm_handler_f handler;
};

struct fsm_table {
    const struct fsm_state *states;
    const struct fsm_rule *rules;
    size_t rule_count;
    /* Called for each transition, before the new state's enter(). */
    void (*changed)(void *owner, int from, int to, int event);
};

struct fsm {
    const struct fsm_table *table;
    int state;
    void *owner;
};

/* Handle EVENT, and then each event that a handler returns.  An event for which
 * the current state has no rule is ignored. */
void fsm_post(struct fsm *fsm, int event, const void *data);

/* A first-in, first-out queue of items of one size.  A zeroed one is empty. */
struct fsm_queue {
    struct buf items;
    size_t taken; /* bytes */
};

void fsm_queue_push(struct fsm_queue *queue, const void *item, size_t size);

/* Copy the oldest item to ITEM and remove it.  Return false if there is none.
 * An empty queue holds no memory. */
bool fsm_queue_pop(struct fsm_queue *queue, void *item, size_t size);

#endif
