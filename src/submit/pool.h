/* Submits a job to HTCondor, asks about it and removes it, with HTCondor's own
 * commands.  The functions block.  Unless noted, they return 0, or -1 with
 * ERROR set. */
#ifndef PCL_SUBMIT_POOL_H
#define PCL_SUBMIT_POOL_H

#include <time.h>

#include "base/buf.h"
#include "base/error.h"
#include "batch/condor_classad.h"

enum { POOL_QUERY_SECONDS = 20 };

/* A job in the queue.  The struct owns its members. */
struct queued_job {
    int cluster;
    time_t submit_time;
    char *ad;     /* of proc 0 when it was submitted, as lines of text */
    char *output; /* slot 0's; the paths are valid in the current directory */
    char *error;
    char *log;
    bool starts_held;
};

void queued_job_release(struct queued_job *job);

/* Return 1 if some slot is dedicated to this access point's scheduler, or 0. */
int pool_has_dedicated_scheduler(struct error *error);

/* Submit FILE, the text of a submit file, and fill in JOB.  Pass
 * condor_submit's warnings on to the user. */
int pool_submit(const struct buf *file, struct queued_job *job,
                struct error *error);

/* Remove CLUSTER's procs from FIRST_PROC on.  It is no error if none is left.
 */
int pool_remove(int cluster, int first_proc, struct error *error);

/* Set *AD to the status and exit of CLUSTER's proc 0, as COMMAND, which is
 * condor_q or condor_history, has them, or to NULL if it has no such job.  The
 * caller destroys *AD. */
int pool_read_job(const char *command, int cluster, struct classad **ad,
                  struct error *error);

#endif
