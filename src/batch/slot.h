/* Who am I?  The piece of the allocation that this launcher was started in,
 * and where to meet the others. */
#ifndef PCL_BATCH_SLOT_H
#define PCL_BATCH_SLOT_H

#include <stdbool.h>

#include "base/error.h"
#include "base/strv.h"
#include "batch/meeting.h"
#include "batch/transfer.h"

/* What the command line says about that. */
struct slot_request {
    bool local;             /* --local */
    int rehearsal_count;    /* --slots, or 0 */
    int index;              /* --slot I/N */
    int count;              /* N, or 0 */
    const char *rendezvous; /* --rendezvous, or NULL */
};

/* Read-only outside src/batch.  It owns what it points to. */
struct slot {
    int index;
    int count;
    int cpus;
    int application;         /* which queue statement this slot came from */
    bool cpus_are_granted;   /* by a batch system, and not to be exceeded */
    bool is_rehearsal;       /* all slots share this machine and stderr */
    struct meeting *meeting; /* NULL if there is no one to meet */
    struct strv addresses;   /* those that the batch system itself uses */

    /* Under HTCondor; otherwise empty. */
    char *scratch;
    int granted_cpus;           /* what it set the thread counts to */
    struct strv user_variables; /* the names that the job ad sets */
    struct transfer *transfer;  /* in a parallel job, but not at slot 0 */
};

/* NULL with ERROR set on failure.  For a rehearsal the result is slot 0, for
 * rehearsal_fork() to multiply. */
struct slot *slot_create(const struct slot_request *request,
                         struct error *error);
void slot_destroy(struct slot *slot);

/* Add a short line to the job's log, if the batch system keeps one. */
void slot_log(const struct slot *slot, const char *text);

/* Where the pool says that Open MPI is installed, or NULL.  This runs a
 * program, so ask only in need.  The caller frees it. */
char *slot_site_mpi(const struct slot *slot);

#endif
