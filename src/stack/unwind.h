/* Unwinds the stacks of a sampled process with libdw, which must be loaded.
 * This runs in the unwinder process, which never traces a rank. */
#ifndef PCL_STACK_UNWIND_H
#define PCL_STACK_UNWIND_H

#include "stack/sample.h"
#include "stack/symbols.h"

/* Append the stack of SAMPLE's main thread to OUT, and then those of the other
 * threads that run the user's code.  MEMORY_FD is the process's memory, or -1.
 * Nothing is appended if no thread has a stack. */
void unwind_process(const struct process_sample *sample, int memory_fd,
                    struct symbols *symbols, struct buf *out);

#endif
