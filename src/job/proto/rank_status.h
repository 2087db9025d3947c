/* Describes which of a slot's ranks are waiting in a fence (a PMIx or PMI
 * barrier), so that slot 0 can name the ranks that a hung job waits for. */
#ifndef PCL_JOB_PROTO_RANK_STATUS_H
#define PCL_JOB_PROTO_RANK_STATUS_H

#include "base/buf.h"
#include "world/world.h"

enum { STALL_SECONDS = 60 };

/* A slot replies to RPC_STALL_PROBE that it is stalled if each of its ranks
 * stays inside one MPI call for so many seconds, or that it has no rank left.
 */
enum { SLOT_IS_STALLED = 1, SLOT_IS_EMPTY = 2, STALL_PROBE_SECONDS = 3 };

enum rank_status {
    RANK_STATUS_UNKNOWN,
    RANK_STATUS_WAITING,
    RANK_STATUS_ABSENT, /* running, and has not connected */
    RANK_STATUS_BUSY,   /* connected, and not known to be waiting */
    RANK_STATUS_GONE,   /* finalized or exited */
    RANK_STATUS_COUNT,
};

/* Append the reply to RPC_RANK_STATUS: each local rank's status, the set
 * of served ranks that are waiting, and the members of the oldest fence if they
 * are not the whole of WORLD. */
void rank_status_pack(const struct world *world, struct buf *out);

/* Return whether ranks of WORLD in this slot have been waiting since before the
 * time CUTOFF.  FIRST_CONNECTION is when the first of them connected, or 0. */
bool rank_status_is_stalled(const struct world *world, double first_connection,
                            double cutoff);

#endif
