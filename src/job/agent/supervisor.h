/* Owns this slot's part of every world (every MPI_COMM_WORLD) of the job, and
 * the PMIx server and the child processes that the worlds share.  It performs
 * the agent's actions that concern worlds, and posts their outcomes as events.
 */
#ifndef PCL_JOB_AGENT_SUPERVISOR_H
#define PCL_JOB_AGENT_SUPERVISOR_H

#include "job/agent/context.h"

struct supervisor;

/* CONTEXT must outlive the result.  Before destroying the result, close it, and
 * destroy that worker. */
struct supervisor *supervisor_create(const struct agent_context *context);
void supervisor_destroy(struct supervisor *supervisor);

/* Take ownership of SPEC, which is complete, for the actions on its world. */
void supervisor_add_world(struct supervisor *supervisor,
                          struct world_spec *spec);

/* Return the step of WORLD, or -1 if this slot does not have that world. */
int supervisor_step_of(const struct supervisor *supervisor, int world);

/* Forget the worlds of STEP, which has cleaned up. */
void supervisor_remove_step(struct supervisor *supervisor, int step);

/* Perform ACTION, one whose comment in agent_logic.h names a world. */
void supervisor_act_on_world(struct supervisor *supervisor,
                             const struct agent_action *action);

/* Post the events of the worlds that have become ready or idle. */
void supervisor_poll(struct supervisor *supervisor);

/* Pass on the signal in MSG, a SIGNAL. */
void supervisor_signal(struct supervisor *supervisor,
                       const struct job_msg *msg);

/* Reap the ranks that have exited.  Call this on SIGCHLD. */
void supervisor_reap(struct supervisor *supervisor);

/* For STEP, or the whole job if that is 0, post the faults that have happened
 * so far, and AGENT_ON_RANK_ENDING for each rank whose fault has happened but
 * is not yet known. */
void supervisor_find_faults(struct supervisor *supervisor, int step);

/* Likewise kill every process that remains.  Return whether there was any; if
 * so, call this again after the next reap. */
bool supervisor_kill(struct supervisor *supervisor, int step);

/* Stop serving, once the processes are gone.  Return whether ranks of other
 * slots have been served here, and so may still use this slot's directories. */
bool supervisor_close(struct supervisor *supervisor);

#endif
