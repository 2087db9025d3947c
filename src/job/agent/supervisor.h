/* Owns this slot's part of every world (MPI_COMM_WORLD) of the job, and the
 * PMIx server and child processes that the worlds share.  It handles the
 * leader's messages from START on, and sends WORLD_READY and RANKS_EXITED. */
#ifndef PCL_JOB_AGENT_SUPERVISOR_H
#define PCL_JOB_AGENT_SUPERVISOR_H

#include "job/agent/context.h"

struct supervisor;

/* Create the supervisor and prepare the first world.  Return NULL with ERROR
 * set on failure. */
struct supervisor *supervisor_create(const struct agent_context *context,
                                     struct error *error);
void supervisor_destroy(struct supervisor *supervisor);

/* Return whether the first world can start; see local_world_is_ready(). */
bool supervisor_is_ready(const struct supervisor *supervisor);

/* Append the body of the slot's READY message. */
void supervisor_pack_ready(const struct supervisor *supervisor,
                           struct buf *out);

/* Handle a message from the leader about worlds or ranks.  Return 0, or -1 if
 * it is malformed. */
int supervisor_receive(struct supervisor *supervisor,
                       const struct message *message);

/* Reap the ranks that have exited.  Call this on SIGCHLD. */
void supervisor_reap(struct supervisor *supervisor);

/* Return whether this slot's PMIx server has ever had another slot's ranks. */
bool supervisor_has_served_other_slots(const struct supervisor *supervisor);

/* Kill all remaining processes, and ignore the leader's later messages.  Return
 * whether there were any; if so, call this again after the next reap. */
bool supervisor_kill(struct supervisor *supervisor);

#endif
