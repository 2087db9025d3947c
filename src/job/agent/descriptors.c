#include "job/agent/descriptors.h"

#include "base/text.h"
#include "host/host.h"

enum {
    SERVER_DESCRIPTORS = 24,
    RANK_DESCRIPTORS = 4, /* stdout, stderr, PMI, a wrapped program */
};

/* OpenPMIx hangs or crashes when it runs out of descriptors, so count first. */
int descriptors_check(const struct plan *plan, int slot, struct error *error)
{
    const struct plan_island *served = plan_served_by(plan, slot);
    int clients = served ? served->rank_count : 0;
    int count = plan->slots[slot].rank_count;
    int short_by = SERVER_DESCRIPTORS + clients + RANK_DESCRIPTORS * count -
                   host_spare_descriptors();

    if (short_by <= 0)
        return 0;
    if (clients > count) {
        error_set(error,
                  "too few file descriptors to serve the %d ranks of this host",
                  clients);
        return error_set_hint(
            error, "raise 'ulimit -n' by %d, or add --separate-slots",
            short_by);
    }
    error_set(error, "too few file descriptors for %d rank%s", count,
              text_plural(count));
    return error_set_hint(
        error, "raise 'ulimit -n' by %d, or run fewer ranks in a slot",
        short_by);
}
