/* Answers the leader's questions about why this slot's ranks make no progress:
 * which of them wait in a fence (RPC_RANK_STATUS), and whether all of them are
 * stuck inside MPI (RPC_STALL_PROBE). */
#ifndef PCL_JOB_AGENT_SLOT_QUERIES_H
#define PCL_JOB_AGENT_SLOT_QUERIES_H

#include "base/worker.h"
#include "world/world_table.h"

struct slot_queries;

/* The result borrows the arguments.  Destroy WORKER before it. */
struct slot_queries *slot_queries_create(struct world_table *world_table,
                                         struct worker *worker);
void slot_queries_destroy(struct slot_queries *queries);

#endif
