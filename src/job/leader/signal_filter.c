#include "job/leader/signal_filter.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/signals.h"

/* The slots' copies of one SIGUSR1 come no further apart than this. */
static const double burst_seconds = 2;

/* timeout(1) signals its child and then its process group.  No user presses
 * Ctrl-C twice that quickly. */
static const double debounce_seconds = 0.05;

/* The slots' reports of one signal to the job. */
struct burst {
    bool *has_reported; /* by slot; NULL before the first report */
    double last_report;
};

struct signal_filter {
    size_t slot_count;
    struct burst bursts[NSIG];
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
        free(filter->bursts[signo].has_reported);
    free(filter);
}

bool signal_filter_is_new(struct signal_filter *filter, int slot, int signo,
                          double now)
{
    struct burst *burst = &filter->bursts[signo];
    bool is_new = !burst->has_reported;

    /* A second Ctrl-C counts, because it kills the ranks.  A second SIGTERM
     * adds nothing. */
    if (!is_new && signo == SIGINT)
        is_new = burst->has_reported[slot] &&
                 now > burst->last_report + debounce_seconds;
    else if (!is_new && !signals_is_terminating(signo))
        is_new = burst->has_reported[slot] ||
                 now > burst->last_report + burst_seconds;
    if (is_new) {
        free(burst->has_reported);
        burst->has_reported = xcalloc(filter->slot_count, sizeof(bool));
    }
    burst->has_reported[slot] = true;
    burst->last_report = now;
    return is_new;
}
