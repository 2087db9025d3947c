/* Measures the CPU time and memory of processes, each with its descendants. */
#ifndef PCL_HOST_PROCESS_USAGE_H
#define PCL_HOST_PROCESS_USAGE_H

#include <stdint.h>

#include "host/procfs.h"

struct process_usage {
    /* User and system time, with that of children that were waited for. */
    double cpu_seconds;
    /* Resident memory, without the pages of files, which the kernel can drop.
     * Shared memory is divided among its users, so the figures add up. */
    uint64_t memory_bytes;
    /* Whether the main thread of any of the processes is in this state. */
    bool is_runnable;
    bool is_blocked; /* in uninterruptible sleep */
    bool is_stopped; /* by a signal or a debugger */
};

/* Set USAGES[i] to the usage of ROOTS->items[i] and its descendants, or to zero
 * if there is no such process.  Some kernels make this read all of /proc, so
 * pass all the roots to one call.  The function is thread-safe. */
void process_usage_measure(const struct pids *roots,
                           struct process_usage *usages);

#endif
