/* One-shot timers on the event loop. */
#ifndef PCL_BASE_TIMER_H
#define PCL_BASE_TIMER_H

#include <stdbool.h>

struct event_base;
struct timer;

typedef void (*timer_f)(void *arg);

/* The callback may start or destroy its own timer. */
struct timer *timer_create_oneshot(struct event_base *loop, timer_f callback,
                                   void *arg);
void timer_destroy(struct timer *timer);

/* Fire SECONDS from now, in place of any earlier time. */
void timer_start(struct timer *timer, double seconds);

/* Likewise, unless the timer is running already. */
void timer_ensure(struct timer *timer, double seconds);

void timer_stop(struct timer *timer);

/* Seconds on a clock that never steps. */
double timer_now(void);

#endif
