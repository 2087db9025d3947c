/* What this slot's ranks will run: which file, where, and with what
 * environment.  Making one proves that they can start. */
#ifndef PCL_JOB_COMMAND_H
#define PCL_JOB_COMMAND_H

#include "batch/slot.h"
#include "job/briefing.h"
#include "ranks/environment.h"

/* Read-only.  It owns all but argv. */
struct command {
    char *path;
    char *const *argv;
    char *directory; /* absolute */
    struct environment *environment;
};

/* Borrows its arguments.  NULL with ERROR set on failure. */
struct command *command_create(char *const *argv, const struct slot *slot,
                               const struct briefing *briefing,
                               const struct workspace *workspace,
                               const char *shared_memory, struct error *error);
void command_destroy(struct command *command);

/* Does it seem to be an MPI program, or to run one? */
bool command_uses_mpi(const struct command *command);

#endif
