/* Follows a submitted job in its user log, which costs the schedd nothing and
 * works while the schedd is away. */
#ifndef PCL_SUBMIT_PROGRESS_H
#define PCL_SUBMIT_PROGRESS_H

#include "base/buf.h"
#include "batch/condor_classad.h"

/* The values of HoldReasonCode for a hold that a person asked for. */
enum { HOLD_BY_USER = 1, HOLD_AT_SUBMISSION = 15 };

enum proc_state {
    PROC_IDLE,
    PROC_RUNNING,
    PROC_HELD,
    PROC_EXITED,
    PROC_REMOVED
};

struct proc {
    enum proc_state state;
    int starts;
    int errors; /* that would have held a job of another universe */
    int status; /* of an exit, with 128 added to a signal's number */
    int signo;  /* that killed the launcher, or 0 */
    int hold_code;
    char *reason; /* for the last error, hold or removal; or NULL */
};

/* A parallel job has one proc, and a gang has one for each slot. */
struct progress {
    int cluster;
    bool is_gang;
    struct proc *procs;
    int proc_count;
    int joined;      /* slots, as slot 0 has last published in this run */
    struct buf rest; /* the start of an event */
};

struct progress *progress_create(int cluster, int slots, bool is_gang);
void progress_destroy(struct progress *progress);

/* Take the next BYTES of the log, which other jobs may share. */
void progress_add_log(struct progress *progress, const struct buf *bytes);

/* Take proc 0's end or hold from its AD in the queue or the history, for a job
 * whose log is lost. */
void progress_add_ad(struct progress *progress, const struct classad *ad);

int progress_count(const struct progress *progress, enum proc_state state);

/* Return the first proc in STATE, or NULL. */
const struct proc *progress_find(const struct progress *progress,
                                 enum proc_state state);

#endif
