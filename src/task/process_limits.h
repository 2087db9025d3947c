/* The umask and resource limits that a script commonly changes before it starts
 * a step, and that the step's ranks therefore take over in every slot. */
#ifndef PCL_TASK_PROCESS_LIMITS_H
#define PCL_TASK_PROCESS_LIMITS_H

#include "base/buf.h"

enum { PROCESS_LIMIT_COUNT = 2 };

/* A zeroed struct changes nothing. */
struct process_limits {
    bool is_set;
    int umask;
    int64_t soft_limits[PROCESS_LIMIT_COUNT];
};

/* Return this process's.  Call this only in a process with one thread. */
struct process_limits process_limits_read(void);

/* Apply LIMITS to this process, as far as its hard limits allow.  This is
 * async-signal-safe. */
void process_limits_apply(const struct process_limits *limits);

void process_limits_pack(const struct process_limits *limits, struct buf *out);
struct process_limits process_limits_unpack(struct reader *reader);

#endif
