/* Builds the environment of a job script, and later finds what the script has
 * changed in it.  Only those changes go to a step's ranks.  The rest comes from
 * each rank's own slot, so slot 0's directories and GPUs do not reach another.
 */
#ifndef PCL_ENV_SCRIPT_ENV_H
#define PCL_ENV_SCRIPT_ENV_H

#include "batch/slot.h"
#include "plan/inventory.h"

/* The file that bash reads before a script.  It is beside the steps' commands.
 */
#define SCRIPT_STARTUP_NAME ".pcl_bash_env"

/* The pointers are borrowed for the call. */
struct script_env_config {
    const struct slot *slot;
    const struct plan *plan; /* of the script's world */
    const char *bin;         /* the directory of the launcher's other names */
    const char *hostfile;
    int cpu_count; /* of the whole job */
    const struct strv *exports;
};

/* Append the script's environment to ENV, and write the file in BIN that its
 * BASH_ENV names.  Return 0, or -1 with ERROR set. */
int script_env_create(const struct script_env_config *config, struct strv *env,
                      struct error *error);

/* Append to CHANGES how CALLER, the environment of one of the script's
 * processes, differs from this launcher's: NAME=VALUE for a variable that is
 * set, and NAME for one that is removed. */
void script_env_list_changes(const struct slot *slot, const char *bin,
                             const struct strv *caller, struct strv *changes);

#endif
