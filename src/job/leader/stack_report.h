/* Asks the slots for their ranks' stacks, and writes them out for the user: for
 * --stacks, and when --timeout runs out. */
#ifndef PCL_JOB_LEADER_STACK_REPORT_H
#define PCL_JOB_LEADER_STACK_REPORT_H

#include <stddef.h>

struct leader;
struct stack_report;

/* TEXT is whole lines, and is borrowed.  It is empty if no rank is running.
 * The callback may destroy the report. */
typedef void (*stack_report_f)(const char *text, void *arg);

/* Report on STEP of a job script, or on the whole job if that is 0, with at
 * most STACKS_MAX distinct stacks.  The mesh must be sealed.  DONE runs within
 * 8 s, whatever the slots do.  The result borrows LEADER. */
struct stack_report *stack_report_create(const struct leader *leader, int step,
                                         size_t stacks_max, stack_report_f done,
                                         void *arg);

/* If DONE has yet to run, it never will. */
void stack_report_destroy(struct stack_report *report);

#endif
