#include "base/timer.h"

#include <event2/event.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"

struct timer {
    struct event *event;
    timer_f callback;
    void *arg;
};

static void timer_cb(evutil_socket_t fd, short what, void *arg)
{
    const struct timer *timer = arg;

    timer->callback(timer->arg);
}

struct timer *timer_create_oneshot(struct event_base *loop, timer_f callback,
                                   void *arg)
{
    struct timer *timer = xcalloc(1, sizeof(*timer));

    timer->event = xcheck(evtimer_new(loop, timer_cb, timer));
    timer->callback = callback;
    timer->arg = arg;
    return timer;
}

void timer_destroy(struct timer *timer)
{
    if (timer) {
        event_free(timer->event);
        free(timer);
    }
}

void timer_start(struct timer *timer, double seconds)
{
    struct timeval delay = {.tv_sec = (time_t)seconds};

    delay.tv_usec = (suseconds_t)((seconds - (double)delay.tv_sec) * 1e6);
    /* The caller may have blocked since the loop last read the clock. */
    event_base_update_cache_time(event_get_base(timer->event));
    evtimer_add(timer->event, &delay);
}

void timer_ensure(struct timer *timer, double seconds)
{
    if (!evtimer_pending(timer->event, NULL))
        timer_start(timer, seconds);
}

void timer_stop(struct timer *timer)
{
    evtimer_del(timer->event);
}

double timer_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
