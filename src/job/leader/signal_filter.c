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

struct relay {
    size_t slot_count;
    struct wave waves[NSIG];
};

struct relay *relay_create(int slot_count)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));

    relay->slot_count = (size_t)slot_count;
    return relay;
}

void relay_destroy(struct relay *relay)
{
    for (int signo = 0; relay && signo < NSIG; signo++)
        free(relay->waves[signo].has_reported);
    free(relay);
}

bool relay_is_new(struct relay *relay, int slot, int signo, double now)
{
    struct wave *wave = &relay->waves[signo];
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
        wave->has_reported = xcalloc(relay->slot_count, sizeof(bool));
    }
    wave->has_reported[slot] = true;
    wave->last_report = now;
    return is_new;
}
