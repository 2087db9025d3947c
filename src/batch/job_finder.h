/* Finds a job by the id that its owner has typed, and carries a query to it.
 * Each place where a job can run has one finder.  The functions block. */
#ifndef PCL_BATCH_JOB_FINDER_H
#define PCL_BATCH_JOB_FINDER_H

#include "base/error.h"
#include "batch/query.h"

/* Later values are likelier to be the job that the user means. */
enum job_match {
    MATCH_NONE,    /* the id cannot be one of this finder's */
    MATCH_UNKNOWN, /* there is no such job, or no way to tell */
    MATCH_FOREIGN, /* another user's */
    MATCH_ENDED,
    MATCH_LIVE, /* the user's own, and running or waiting to */
};

/* A zeroed struct is no job. */
struct found_job {
    enum job_match match;
    /* Why the job cannot be asked, and a word for that, such as "idle".  The
     * status is 0 and the word is NULL if it can. */
    struct error error;
    const char *phase;
    char *address; /* the finder's own note of where the job is */
};

struct job_finder {
    const char *name; /* as in "slurm:123" */

    /* Fill in JOB for ID, within about SECONDS.  The caller frees the address.
     */
    void (*find)(const char *id, double seconds, struct found_job *job);

    /* Look for the unknown JOB in the history.  May be NULL. */
    void (*find_ended)(const char *id, struct found_job *job);

    /* Send REQUEST to JOB, and fill in either ANSWER or JOB's error. */
    void (*ask)(const char *id, struct found_job *job,
                const struct query_request *request,
                struct query_answer *answer);
};

extern const struct job_finder local_finder;
extern const struct job_finder condor_finder;
extern const struct job_finder slurm_finder;

/* Slurm's finder runs the launcher on the job's nodes, to pass a query on.  If
 * this process is such a relay, do that and return true. */
bool slurm_finder_relay(void);

/* The rest is private to src/batch. */

/* Say that JOB is a MATCH that cannot be asked. */
void found_job_refuse(struct found_job *job, enum job_match match,
                      const char *phase, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Run the batch system's command ARGV, and append its output to OUT.  Return 0,
 * or -1 with JOB's error set.  JOB is then unknown or, if the command is not
 * installed, no match. */
int found_job_run(struct found_job *job, const char *const *argv,
                  double seconds, struct buf *out);

#endif
