/* A gang is an allocation made of the separate jobs ("procs") of one HTCondor
 * cluster.  HTCondor starts, evicts and ends each proc by itself, so the
 * launchers must keep the cluster together.  They use the job attribute
 * OtherJobRemoveRequirements, a constraint for the jobs that the schedd removes
 * when this one leaves the queue:
 *
 *   - Proc 0 names every proc that has not set PclEnded, and so is not already
 *     on its way out with a status of its own.
 *   - A proc that gives up without having found proc 0 names the idle procs,
 *     which could never form the gang without it.
 *
 * condor_user_log.h covers a proc that leaves without having run.  This file is
 * private to src/batch. */
#ifndef PCL_BATCH_CONDOR_GANG_H
#define PCL_BATCH_CONDOR_GANG_H

#include "batch/condor_chirp.h"
#include "batch/condor_classad.h"
#include "batch/slot.h"

/* The structure owns its strings.  Its paths are on the access point. */
struct gang {
    int cluster;
    int proc;
    int count;
    char *name;      /* unique among the clusters of all schedds */
    char *directory; /* where the procs meet */
    char *log;       /* the job's user log, or NULL */
    char *chirp_config;
    bool has_removal_rule; /* the user's, which is left alone */
    bool has_batch_name;   /* the user's, like the next */
    bool has_description;
    bool wants_chirp;    /* the ad has WantIOProxy = true */
    bool has_run_before; /* HTCondor has started this proc again */

    /* The rendezvous sets these, on its thread. */
    bool has_begun;
    bool has_found_proc_0; /* its record, or its start in the log */
};

/* Describe the gang of the job whose ad is AD.  DIRECTORY is the value of
 * --rendezvous, or NULL.  Return NULL with ERROR set if the job cannot be part
 * of a gang. */
struct gang *gang_create(const struct classad *ad, const char *directory,
                         struct error *error);
void gang_destroy(struct gang *gang);

/* Return the start of the paths of the gang's files, or of its query files.
 * The caller frees the result. */
char *gang_stem(const struct gang *gang);
char *gang_query_stem(const struct gang *gang);

/* On the access point, return the query stem of the job whose ad is AD, or NULL
 * if nothing shows that it is of a gang.  The caller frees the result. */
char *gang_find_query_stem(const struct classad *ad);

/* Set this proc's attributes for the time that its launcher runs.  Only the
 * first call has an effect.  This blocks. */
void gang_begin(struct gang *gang, struct chirp *chirp);

/* Prepare this proc for leaving the queue with STATUS.  If it IS_EVICTED, it
 * may stay there, and proc 0 must still remove it.  TRANSFER may be NULL. This
 * blocks. */
void gang_finish(struct gang *gang, const struct transfer *transfer, int status,
                 bool is_evicted);

/* Create the rendezvous in GANG's directory.  The result borrows the arguments.
 * TRANSFER may be NULL. */
struct rendezvous *rendezvous_gang_create(struct gang *gang,
                                          struct transfer *transfer);

#endif
