/* Describes this launcher's slot: the piece of the job's allocation in which it
 * was started.  Each slot runs one launcher.  The description holds the slot's
 * index, CPUs and GPUs, and the rendezvous through which it finds the other
 * slots.  It comes from HTCondor, Slurm or the command line. */
#ifndef PCL_BATCH_SLOT_H
#define PCL_BATCH_SLOT_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"
#include "batch/batch_ops.h"
#include "batch/condor_transfer.h"
#include "batch/rendezvous.h"
#include "host/address.h"
#include "host/cgroup.h"
#include "host/gpus.h"

/* The command-line options that affect the slot. */
struct slot_request {
    bool local;                  /* --local */
    bool gang;                   /* --gang */
    int local_slot_count;        /* --slots, or 0 */
    int index;                   /* --slot I/N */
    int count;                   /* N, or 0 */
    const char *rendezvous_path; /* --rendezvous, or NULL */
    const char *topology;        /* --topology, or NULL */
    const char *gpus;            /* --gpus, or NULL */
    /* In a launcher that has executed itself for a restart: its slot, and slot
     * 0's record, which is empty if the rendezvous is to be used. */
    const struct buf *record; /* NULL in any other launcher */
    int former_index;
};

struct gang;

enum gpus_origin {
    GPUS_UNSTATED,    /* the slot has every GPU that it can see */
    GPUS_ASSIGNED,    /* by the batch system */
    GPUS_FROM_OPTION, /* by --gpus */
};

/* The structure is read-only outside src/batch, and owns what it points to. */
struct slot {
    const struct batch_ops *batch;
    double start_time; /* by timer_now() */
    int index;
    int count;
    char *host;
    int host_cpus;
    int cpus;
    int application;       /* which queue statement this slot came from */
    bool cpus_are_granted; /* by a batch system, so CPUS is a limit */
    bool is_simulated;     /* --slots: all slots share this host and stderr */
    bool is_restarted;     /* this launcher has executed itself for a restart */
    bool has_record; /* and it has slot 0's record in place of a rendezvous */
    struct rendezvous *rendezvous; /* may be NULL in a job of one slot */
    struct strv addresses;         /* the batch system's own IP addresses */
    struct gpus gpus;
    enum gpus_origin gpus_origin;
    struct buf topology; /* --topology: XML of a host to plan for */
    /* The bytes that the batch system granted, or else the limit of CGROUP, or
     * else 0. */
    uint64_t memory_limit;
    bool memory_is_granted; /* by a batch system */
    struct cgroup cgroup; /* the one that limits memory; others may share it */

    int cpus_per_task;   /* Slurm only */
    bool tasks_own_gpus; /* Slurm only: GPUs were requested per task */

    /* The rest are set only under HTCondor, but Slurm sets OFFERED_CPUS too. */
    char *scratch;
    int granted_cpus; /* HTCondor's value for the thread-count variables */
    int offered_cpus; /* in all of the host's slots, of any job */
    char *excluded_interfaces; /* set only in a parallel job */
    /* The TCP ports that are open to other hosts in a parallel job, or 0. */
    int low_port;
    int high_port;
    /* The names of the environment variables that the job ad sets. */
    struct strv user_variables;
    struct gang *gang;         /* NULL unless the slot is one job of a gang */
    struct transfer *transfer; /* NULL unless HTCondor transfers files */
    int checkpoint_status;     /* checkpoint_exit_code, or 0 */
    /* The path of chirp's configuration, if this launcher speaks for the job.
     */
    char *chirp_config;
    char *query_stem; /* see query_files.h; NULL if the job has no such place */
    bool has_other_nodes; /* the job has slots that this launch leaves out */
};

/* Return whether this process is in a Slurm allocation whose launchers have yet
 * to be started.  If so, it must run the front end; see slurm_frontend.h. */
bool slot_needs_frontend(const struct slot_request *request);

/* Describe this process's slot.  With --slots, the result is slot 0, from which
 * local_slots_fork() makes the others.  The caller destroys the result.  Return
 * NULL with ERROR set on failure. */
struct slot *slot_create(const struct slot_request *request,
                         struct error *error);
void slot_destroy(struct slot *slot);

/* Tell the batch system that this launcher is about to exit with STATUS, and
 * will not start again by itself.  IS_EVICTED says that it has got a
 * terminating signal, so that the slot may be queued again.  This blocks. */
void slot_finish(const struct slot *slot, int status, bool is_evicted);

/* Return whether the batch system runs an evicted slot of this job again, while
 * the others keep running. */
bool slot_can_return(const struct slot *slot);

/* Return whether the slot has GPUs, or may turn out to have some. */
bool slot_may_have_gpus(const struct slot *slot);

/* Return a filter for the addresses that the job may use.  WANTED is the value
 * of --network, or NULL.  The filter borrows from both arguments. */
struct address_filter slot_address_filter(const struct slot *slot,
                                          const char *wanted);

/* Return whether the batch system, and not the user, set the thread-count
 * variable NAME to VALUE.  HTCondor sets each such variable to the slot's CPU
 * count, unless the job ad sets it. */
bool slot_is_thread_default(const struct slot *slot, const char *name,
                            const char *value);

/* Return whether a signal from SENDER came from the batch system, which then
 * has sent it to this slot's ranks as well. */
bool slot_shares_signal(const struct slot *slot, pid_t sender);

/* Return whether a terminating signal from SENDER may be an eviction after
 * which HTCondor drops slot 0's files, and yet takes the job for finished.  It
 * does so if it waits for all slots, and the last to exit was not evicted.  In
 * a gang, the other procs would leave the queue with the ranks' status. */
bool slot_risks_unnoticed_eviction(const struct slot *slot, pid_t sender);

/* Add ERROR to the job's log as one short line, if the batch system has a
 * log. */
void slot_log_error(const struct slot *slot, const struct error *error);

#endif
