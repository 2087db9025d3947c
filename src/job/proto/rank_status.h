/* The status of a slot's ranks with respect to fences. */
#ifndef PCL_JOB_PROTO_RANK_STATUS_H
#define PCL_JOB_PROTO_RANK_STATUS_H

#include "base/buf.h"
#include "world/world.h"

enum { STALL_SECONDS = 60 };

enum rank_status {
    RANK_STATUS_UNKNOWN,
    RANK_STATUS_WAITING,
    RANK_STATUS_ABSENT, /* it runs, and has not connected */
    RANK_STATUS_BUSY,   /* it is connected, and not known to wait */
    RANK_STATUS_GONE,   /* it has finalized or exited */
    RANK_STATUS_COUNT,
};

/* Append the answer of WORLD's slot. */
void rank_status_pack(const struct world *world, struct buf *out);

/* Have ranks of WORLD's slot been waiting since before the time CUTOFF?
 * FIRST_CONNECTION is when the first of them connected, or 0. */
bool rank_status_is_stalled(const struct world *world, double first_connection,
                            double cutoff);

#endif
