/* Decides which of the launcher's environment variables its ranks inherit, and
 * corrects those that describe the launcher instead of a rank. */
#ifndef PCL_ENV_INHERITED_H
#define PCL_ENV_INHERITED_H

#include <stdbool.h>

#include "base/strv.h"
#include "batch/slot.h"
#include "plan/plan.h"

/* Return whether ASSIGNMENT ("NAME=VALUE") is one with which a launcher
 * identifies a process or its server. */
bool inherited_is_identity(const char *assignment);

/* Remove other launchers' variables from the launcher's own environment.  Call
 * this before starting any thread. */
void inherited_clean_own(void);

/* Append to ENV the launcher's variables, except those of a batch job that SLOT
 * is not a part of. */
void inherited_copy(const struct slot *slot, struct strv *env);

/* Make the batch system's variables in ENV describe the job's tasks, as they
 * would in a job script of its own.  PLAN is that of the script's world. */
void inherited_for_script(const struct slot *slot, const struct plan *plan,
                          struct strv *env);

/* Append to ENV what the ranks of PLAN inherit in SLOT.  CHANGES are those of a
 * job script; see script_env.h. */
void inherited_for_world(const struct slot *slot, const struct plan *plan,
                         bool has_cpus_per_rank, const struct strv *changes,
                         struct strv *env);

/* Log the variables of another batch job that ENV has not inherited. */
void inherited_log_omitted(const struct slot *slot, const struct strv *env);

/* Set in ENV the batch system's variables that identify RANK. */
void inherited_for_rank(const struct slot *slot, const struct plan *plan,
                        int rank, struct strv *env);

#endif
