/* Collects the stacks of this slot's ranks on a thread of its own, because even
 * reading /proc can block for ever on a rank that hangs in the kernel. */
#ifndef PCL_STACK_COLLECTOR_H
#define PCL_STACK_COLLECTOR_H

#include "stack/stack_set.h"

/* A collector that is not stuck is done after this time. */
enum { COLLECTOR_SECONDS = 6 };

struct event_base;
struct collector;

struct collector_target {
    int world;
    int rank;
    pid_t pid;
    bool is_script; /* it is left out while it waits for a step */
};

/* STACKS reads a packed stack_set without slots.  It is borrowed.  The
 * callback may destroy the collector. */
typedef void (*collector_f)(struct reader *stacks, void *arg);

/* Take ownership of the COUNT TARGETS, and call DONE later from LOOP.  Return
 * NULL if the launcher has run out of descriptors or threads. */
struct collector *collector_create(struct event_base *loop,
                                   struct collector_target *targets,
                                   size_t count, collector_f done, void *arg);

/* If DONE has yet to run, it never will, and the thread ends by itself. */
void collector_destroy(struct collector *collector);

#endif
