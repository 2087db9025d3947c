/* One step's state machine in this slot (agent_logic.h), with its timers and
 * the code that performs its actions.  Step 0 is the job itself, which lasts as
 * long as the launcher, and whose end kills every process.  A step of a job
 * script lasts from its first WORLD until its STEP_END. */
#ifndef PCL_JOB_AGENT_SLOT_STEP_H
#define PCL_JOB_AGENT_SLOT_STEP_H

#include "job/agent/context.h"

struct slot_step;

/* CONTEXT must outlive the result. */
struct slot_step *slot_step_create(const struct agent_context *context,
                                   int number);
void slot_step_destroy(struct slot_step *step);

int slot_step_number(const struct slot_step *step);
enum agent_state slot_step_state(const struct slot_step *step);

/* Post EVENT, or the event for the leader's MSG, and perform what follows. */
void slot_step_post(struct slot_step *step, const struct agent_event *event);
void slot_step_receive(struct slot_step *step, const struct job_msg *msg);

/* Post the event that a stopping step waits for, if it has happened. */
void slot_step_poll(struct slot_step *step);

/* Reply to the RPC_FAULT_SYNC with ID, once the faults so far are reported. */
void slot_step_sync(struct slot_step *step, struct rpc_id id);

#endif
