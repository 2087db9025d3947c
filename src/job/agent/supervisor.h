/* This slot's part in all of the job's worlds: a crew for each, and the PMIx
 * server and the processes that they share.  It obeys the lead from START on,
 * and tells it when a world is PREPARED or IDLE here. */
#ifndef PCL_JOB_AGENT_SUPERVISOR_H
#define PCL_JOB_AGENT_SUPERVISOR_H

#include "job/agent/context.h"

struct company;

/* With the first world's crew.  NULL with ERROR set on failure. */
struct company *company_create(const struct stage *stage, struct error *error);
void company_destroy(struct company *company);

/* Can the first world start?  Another slot's server may have yet to say how. */
bool company_is_ready(const struct company *company);

/* Append the body of the slot's READY. */
void company_pack_ready(const struct company *company, struct buf *out);

/* Obey one of the lead's orders about worlds and ranks.  -1 if it is malformed.
 */
int company_receive(struct company *company, const struct message *message);

/* Call it on SIGCHLD. */
void company_reap(struct company *company);

/* Have another slot's ranks ever been served here? */
bool company_has_had_guests(const struct company *company);

/* Kill all that is left, and take no more orders.  Returns whether there was
 * any; if so, call it again after the next reap. */
bool company_kill(struct company *company);

#endif
