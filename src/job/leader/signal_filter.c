#include "job/leader/signal_filter.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/signals.h"

/* The slots' copies of one SIGUSR1 come no further apart than this. */
static const double wave_seconds = 2;

/* 'timeout' signals its child and then its group; no hand is that quick. */
static const double echo_seconds = 0.05;

struct wave {
    bool *has_reported; /* by slot; NULL before the first */
    double last_report;
};

struct signal_filter {
    size_t slot_count;
    struct wave waves[NSIG];
};

struct signal_filter *signal_filter_create(int slot_count)
{
    struct signal_filter *filter = xcalloc(1, sizeof(*filter));

    filter->slot_count = (size_t)slot_count;
    return filter;
}

void signal_filter_destroy(struct signal_filter *filter)
{
    for (int signo = 0; filter && signo < NSIG; signo++)
        free(filter->waves[signo].has_reported);
    free(filter);
}

bool signal_filter_is_new(struct signal_filter *filter, int slot, int signo,
                          double now)
{
    struct wave *wave = &filter->waves[signo];
    bool is_new = !wave->has_reported;

    /* Of a second Ctrl-C the lead must hear; a second SIGTERM means nothing
     * more. */
    if (!is_new && signo == SIGINT)
        is_new =
            wave->has_reported[slot] && now > wave->last_report + echo_seconds;
    else if (!is_new && !signals_is_terminating(signo))
        is_new =
            wave->has_reported[slot] || now > wave->last_report + wave_seconds;
    if (is_new) {
        free(wave->has_reported);
        wave->has_reported = xcalloc(filter->slot_count, sizeof(bool));
    }
    wave->has_reported[slot] = true;
    wave->last_report = now;
    return is_new;
}
