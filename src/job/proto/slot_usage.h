/* What a slot tells the leader of its CPU time and its memory, in MiB. */
#ifndef PCL_JOB_PROTO_SLOT_USAGE_H
#define PCL_JOB_PROTO_SLOT_USAGE_H

#include "batch/slot.h"

struct slot_usage {
    int is_final; /* the ranks have ended; only then is the CPU time set */
    int cpu_seconds;
    int cpu_milliseconds; /* the remainder */
    int peak;
    int granted; /* by the batch system, or 0 */
    /* While the slot is near a memory limit, which may be that of a control
     * group, these are the limit and the use of it.  Otherwise they are 0. */
    int near_limit;
    int near_used;
};

/* If USAGE is near a limit, make ERROR's hint say that memory is the likely
 * cause, with the fix under BATCH.  Return whether it is. */
bool slot_usage_explain(const struct slot_usage *usage,
                        const struct batch_ops *batch, struct error *error);

#endif
