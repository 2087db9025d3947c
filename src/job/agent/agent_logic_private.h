/* What the two files of the agent's state machine share.  agent_logic.c has the
 * machine of the slot, and agent_logic_world.c the one of each of its worlds.
 */
#ifndef PCL_JOB_AGENT_AGENT_LOGIC_PRIVATE_H
#define PCL_JOB_AGENT_AGENT_LOGIC_PRIVATE_H

#include <sys/queue.h>

#include "base/fsm.h"
#include "job/agent/agent_logic.h"

struct agent_logic {
    struct fsm fsm;
    struct fsm_queue actions;
    TAILQ_HEAD(, world_logic) worlds;
    int ending_count; /* ranks whose fault is about to be posted */
    bool owes_sync_reply;
};

/* agent_logic.c */
void agent_logic_do(struct agent_logic *logic, struct agent_action action);

/* agent_logic_world.c.  The first two are handlers of base/fsm.h, which create
 * a world's machine and pass an event on to it. */
int on_new_world(void *owner, const void *data);
int on_world_event(void *owner, const void *data);

/* Stop expecting a fault from any rank. */
void world_logics_forget_ending(struct agent_logic *logic);

void world_logics_destroy(struct agent_logic *logic);

#endif
