/* This slot's part in all of the job's worlds: a crew for each, and the PMIx
 * server and the processes that they share.  It obeys the lead from START on,
 * and tells it when a world is PREPARED or IDLE here. */
#ifndef PCL_JOB_AGENT_SUPERVISOR_H
#define PCL_JOB_AGENT_SUPERVISOR_H

#include "job/agent/context.h"

struct supervisor;

/* With the first world's crew.  NULL with ERROR set on failure. */
struct supervisor *supervisor_create(const struct agent_context *context,
                                     struct error *error);
void supervisor_destroy(struct supervisor *supervisor);

/* Can the first world start?  Another slot's server may have yet to say how. */
bool supervisor_is_ready(const struct supervisor *supervisor);

/* Append the body of the slot's READY. */
void supervisor_pack_ready(const struct supervisor *supervisor,
                           struct buf *out);

/* Obey one of the lead's orders about worlds and ranks.  -1 if it is malformed.
 */
int supervisor_receive(struct supervisor *supervisor,
                       const struct message *message);

/* Call it on SIGCHLD. */
void supervisor_reap(struct supervisor *supervisor);

/* Have another slot's ranks ever been served here? */
bool supervisor_has_served_other_slots(const struct supervisor *supervisor);

/* Kill all that is left, and take no more orders.  Returns whether there was
 * any; if so, call it again after the next reap. */
bool supervisor_kill(struct supervisor *supervisor);

#endif
