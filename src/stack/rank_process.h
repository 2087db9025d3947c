/* What /proc says about the process whose stack stands for a rank.  These
 * functions may block. */
#ifndef PCL_STACK_RANK_PROCESS_H
#define PCL_STACK_RANK_PROCESS_H

#include "stack/sample.h"

/* Return the process that does the work of the rank that was started as PID:
 * the one that has loaded MPI, or else the one that its wrappers wait for. */
pid_t rank_process_find(pid_t pid);

/* Return whether PID runs the launcher's executable, as a step's client does.
 */
bool rank_process_is_launcher(pid_t pid);

/* Append a line with PID's name, and with its state if that is unusual. */
void rank_process_print_title(pid_t pid, struct buf *out);

/* Append indented lines that say why SAMPLE has no stack, and what the process
 * is doing.  FAILURE is the reason in case the sample itself is good. */
void rank_process_print_no_stack(const struct process_sample *sample,
                                 const char *failure, struct buf *out);

#endif
