/* One-shot timers on the event loop. */
#ifndef PCL_BASE_TIMER_H
#define PCL_BASE_TIMER_H

#include <stdbool.h>

struct event_base;
struct timer;

typedef void (*timer_f)(void *arg);

/* Create a stopped timer.  CALLBACK may restart or destroy its own timer. */
struct timer *timer_create_oneshot(struct event_base *loop, timer_f callback,
                                   void *arg);
void timer_destroy(struct timer *timer);

/* Set TIMER to fire in SECONDS, replacing any previous expiry time. */
void timer_start(struct timer *timer, double seconds);

/* Start TIMER as timer_start() does, unless it is already running. */
void timer_ensure(struct timer *timer, double seconds);

void timer_stop(struct timer *timer);

/* Return the time in seconds on the monotonic clock. */
double timer_now(void);

#endif
