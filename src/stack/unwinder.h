/* The unwinder is a process that turns samples into text.  It reads the ranks'
 * executables, which may be damaged or on a slow file system, so it is kept
 * apart from the launcher, and may crash or be killed at any time.  It is the
 * launcher's executable, run under the name UNWINDER_NAME. */
#ifndef PCL_STACK_UNWINDER_H
#define PCL_STACK_UNWINDER_H

#include "stack/sample.h"

#define UNWINDER_NAME "pcl-unwinder"
#define UNWINDER_LIBRARY "libdw.so.1"

struct unwinder;

/* Start an unwinder that has until DEADLINE, a time of timer_now().  Unless it
 * READS_DWARF, it finds functions but no source lines.  It is killed when the
 * calling thread exits. */
struct unwinder *unwinder_create(bool reads_dwarf, double deadline);
void unwinder_destroy(struct unwinder *unwinder);

/* Append the stacks of SAMPLE, if any, to OUT.  This blocks.  Return NULL, or a
 * constant phrase that says why UNWINDER is of no further use. */
const char *unwinder_print(struct unwinder *unwinder,
                           const struct process_sample *sample,
                           struct buf *out);

/* The main() of the unwinder.  ARGV starts after the name. */
int unwinder_main(char *const *argv);

#endif
