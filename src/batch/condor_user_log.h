/* Follows a job's user log through chirp, to learn that another proc of its
 * cluster has left the queue.  A job can read no ad but its own, so the log is
 * the only trace of a proc that was removed before it ran.  Only the default
 * format is understood, and not XML or JSON.  Private to src/batch. */
#ifndef PCL_BATCH_CONDOR_USER_LOG_H
#define PCL_BATCH_CONDOR_USER_LOG_H

#include <stdbool.h>

#include "batch/condor_chirp.h"

/* How a proc has left the queue. */
struct departure {
    int proc;
    bool is_removed;
    int status; /* its exit status, or -1 */
};

struct user_log;

/* PATH is on the access point, and is copied. */
struct user_log *user_log_create(const char *path, int cluster);
void user_log_destroy(struct user_log *log);

/* Read the events that are new since the last call.  This blocks.  Return 0 or
 * a CHIRP_ code. */
int user_log_update(struct user_log *log, struct chirp *chirp);

/* Take the next LENGTH bytes of the log. */
void user_log_add(struct user_log *log, const char *bytes, size_t length);

bool user_log_has_proc_0_run(const struct user_log *log);

/* Return the departure of proc 0 or, failing that, the first of any other proc,
 * or NULL.  The result is borrowed. */
const struct departure *user_log_departure(const struct user_log *log);

#endif
