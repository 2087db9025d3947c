#include "job/leader/timing.h"

#include <stdlib.h>

#include "base/timer.h"

struct timing {
    double origin;
    double last_mark;
    struct strv lines;
    long long reads;
};

struct timing *timing_create(double origin)
{
    struct timing *timing = xcalloc(1, sizeof(*timing));

    timing->origin = origin;
    timing->last_mark = origin;
    return timing;
}

void timing_destroy(struct timing *timing)
{
    if (timing) {
        strv_release(&timing->lines);
        free(timing);
    }
}

void timing_mark(struct timing *timing, const char *phase)
{
    double now = timer_now();
    char *line = xasprintf("timing: %-12s %10.1f ms (ended at %.1f ms)", phase,
                           (now - timing->last_mark) * 1000,
                           (now - timing->origin) * 1000);

    strv_append(&timing->lines, line);
    timing->last_mark = now;
    free(line);
}

void timing_count_reads(struct timing *timing, int reads)
{
    timing->reads += reads;
}

void timing_describe(const struct timing *timing, const struct mesh *mesh,
                     struct strv *lines)
{
    const struct traffic *traffic = mesh_traffic(mesh);
    char *line = xasprintf(
        "timing: slot 0 sent %lld messages (%lld bytes) and received %lld "
        "(%lld bytes); its TLS handshakes: %d; rendezvous polls by the other "
        "slots: %lld",
        traffic->sent.messages, traffic->sent.bytes, traffic->got.messages,
        traffic->got.bytes, traffic->links, timing->reads);

    strv_extend(lines, timing->lines.items);
    strv_append(lines, line);
    free(line);
}
