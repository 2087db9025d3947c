/* Runs the job script of --script, in slot 0.  The leader sees it as the one
 * rank of the job's first world, but it is no client of PMIx or PMI, holds no
 * CPU, and has the launcher's own standard streams. */
#ifndef PCL_JOB_AGENT_SCRIPT_RUNNER_H
#define PCL_JOB_AGENT_SCRIPT_RUNNER_H

#include "job/agent/context.h"
#include "task/children.h"

struct script_runner;

/* The arguments must outlive the result. */
struct script_runner *script_runner_create(const struct agent_context *context,
                                           const struct world_spec *spec,
                                           struct children *children);
void script_runner_destroy(struct script_runner *runner);

/* Find the script, and make its environment and the launcher's other names.
 * This blocks, and is for the worker.  Both functions return 0, or -1 with
 * ERROR set. */
int script_runner_prepare(struct script_runner *runner, struct error *error);
int script_runner_start(struct script_runner *runner, struct error *error);

/* Return the script's PID, or 0 unless it is running. */
pid_t script_runner_pid(const struct script_runner *runner);

/* Stop treating the script's death as a fault, since the job is ending. */
void script_runner_expect_kill(struct script_runner *runner);

/* Return whether the script and the filters of its output have exited.  If
 * IS_TERMINATING and the signal has killed it, also wait for its other
 * processes, which may be steps' clients. */
bool script_runner_is_idle(const struct script_runner *runner,
                           bool is_terminating);

#endif
