/* Who am I?  The piece of the allocation that this launcher was started in,
 * and where to meet the others. */
#ifndef PCL_BATCH_SLOT_H
#define PCL_BATCH_SLOT_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"
#include "batch/condor_transfer.h"
#include "batch/rendezvous.h"
#include "host/address.h"
#include "host/gpus.h"

/* What the command line says about that. */
struct slot_request {
    bool local;                  /* --local */
    int local_slot_count;        /* --slots, or 0 */
    int index;                   /* --slot I/N */
    int count;                   /* N, or 0 */
    const char *rendezvous_path; /* --rendezvous, or NULL */
    const char *topology;        /* --topology, or NULL */
    const char *gpus;            /* --gpus, or NULL */
};

enum gpus_origin {
    GPUS_UNSTATED,    /* the slot has whichever it can see */
    GPUS_ASSIGNED,    /* by the batch system */
    GPUS_FROM_OPTION, /* by --gpus */
};

enum slot_slurm { SLOT_IS_NOT_SLURM, SLOT_IS_SLURM_NODE, SLOT_IS_SLURM_TASK };

/* Read-only outside src/batch.  It owns what it points to. */
struct slot {
    double start_time; /* by timer_now() */
    int index;
    int count;
    char *host;
    int host_cpus;
    int cpus;
    int application;       /* which queue statement this slot came from */
    bool cpus_are_granted; /* by a batch system, and not to be exceeded */
    bool is_simulated;     /* all slots share this machine and stderr */
    struct rendezvous *rendezvous; /* NULL if there is no one to meet */
    struct strv addresses;         /* those that the batch system itself uses */
    struct gpus gpus;
    enum gpus_origin gpus_origin;
    struct buf topology; /* the XML of a machine that we only plan for */

    enum slot_slurm slurm;
    int cpus_per_task;   /* under Slurm */
    bool tasks_own_gpus; /* likewise */

    /* Under HTCondor; otherwise empty. */
    char *scratch;
    int granted_cpus;          /* what it set the thread counts to */
    int offered_cpus;          /* in all slots of the host, ours or not */
    char *excluded_interfaces; /* in a parallel job, as are the ports */
    int low_port;              /* of those that are open to other hosts, or 0 */
    int high_port;
    struct strv user_variables; /* the names that the job ad sets */
    struct transfer *transfer;  /* in a parallel job, but not at slot 0 */
};

/* Are we in no slot yet, but in a Slurm allocation?  Then see front.h. */
bool slot_needs_frontend(const struct slot_request *request);

/* NULL with ERROR set on failure.  For a rehearsal the result is slot 0, for
 * local_slots_fork() to multiply. */
struct slot *slot_create(const struct slot_request *request,
                         struct error *error);
void slot_destroy(struct slot *slot);

/* Which of the host's addresses may be used?  WANTED is --network, or NULL. */
struct address_filter slot_address_filter(const struct slot *slot,
                                          const char *wanted);

/* Is VALUE, of the thread-count variable NAME, the batch system's doing and not
 * the user's?  HTCondor sets each to the slot's CPUs, unless the job ad has it.
 */
bool slot_is_thread_default(const struct slot *slot, const char *name,
                            const char *value);

/* Did the batch system send a signal that came from SENDER, to our ranks as
 * well? */
bool slot_shares_signal(const struct slot *slot, pid_t sender);

/* Add a short line to the job's log, if the batch system keeps one. */
void slot_log_error(const struct slot *slot, const struct error *error);

/* Where the pool says that Open MPI is installed, or NULL.  This runs a
 * program, so ask only in need.  The caller frees it. */
char *slot_site_mpi(const struct slot *slot);

#endif
