/* Decides whether a rank's standard output is a pseudo-terminal, to which C,
 * Fortran and Python write each line at once, or a pipe, for which they collect
 * lines in a buffer that is lost if the rank is killed. */
#ifndef PCL_TASK_BUFFERING_H
#define PCL_TASK_BUFFERING_H

#include "task/ldd.h"

/* The values of --buffering.  The numbers are part of the wire format. */
enum buffering {
    BUFFERING_UNSET, /* as AUTO, but a step then takes the job's value */
    BUFFERING_AUTO,
    BUFFERING_LINE,
    BUFFERING_FULL,
};

/* Return whether the command in QUERY, run in the environment ENV, should get a
 * terminal.  IS_MPI says that the program itself is known to link MPI.  This
 * reads the scripts that the command names, and may run the dynamic loader. */
bool buffering_wants_terminal(enum buffering buffering, bool is_mpi,
                              const struct ldd_query *query,
                              const struct strv *env);

/* Change ENV so that programs start no pager and print no colours on such a
 * terminal.  The variables in EXPORTS, which the user asked for, are kept. */
void buffering_set_variables(struct strv *env, const struct strv *exports);

#endif
