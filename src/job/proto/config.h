/* The launcher's options, as parsed from the command line and the environment.
 * Some hold for the whole job, and the others for one world of ranks. */
#ifndef PCL_JOB_PROTO_CONFIG_H
#define PCL_JOB_PROTO_CONFIG_H

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"
#include "batch/slot.h"
#include "plan/net_config.h"
#include "plan/placement.h"
#include "sync/sync_options.h"
#include "task/buffering.h"
#include "task/process_limits.h"
#include "world/world.h"

enum { SETTING_TEXT_MAX = 128 * 1024 }; /* Linux's limit for one variable */

/* The options that hold for the whole allocation.  Slot 0's values apply to
 * every slot.  The struct owns its members. */
struct job_options {
    bool separate_slots;
    bool ignore_memlock;
    enum key_scope rank_keys;
    bool dry_run;
    bool check;
    enum fabric fabric;
    char *network; /* or NULL */
    int low_port;  /* 0 without --ports */
    int high_port;
    bool label;
    bool local_output;
    bool verbose;
    bool trace; /* -v -v: log the state machines' transitions */
    int peer_timeout_ms;
    struct sync_options sync;
    bool strict;
    bool usage;
    bool has_script;   /* the program is a job script, which runs once */
    int restart_limit; /* --restarts */
    int restart;       /* how many of those have been used: PCL_RESTART */
};

/* The options of one world (one MPI_COMM_WORLD).  The struct owns its members.
 */
struct world_options {
    struct plan_request plan;
    struct placement_request placement;
    struct strv exports; /* NAME=VALUE */
    char *directory;     /* or NULL */
    bool keep_going;
    bool torch;
    enum buffering buffering;
    /* In a step, these come from the process that asked for it. */
    struct strv changes; /* of the environment; see script_env.h */
    struct process_limits limits;
    bool is_srun; /* its ranks expect SLURM_PROCID under any batch system */
};

/* What a launcher knows from the job's earlier attempts; it is zeroed in the
 * first. The times are by timer_now(). */
struct attempt {
    int restart; /* a slot other than 0 counts only those that it has seen */
    bool has_lost_slot_0; /* the last attempt ended with that link's loss */

    /* Only in slot 0. */
    double deadline;     /* of --timeout, once ranks have started */
    double join_seconds; /* of --join-timeout that have been used */
    bool has_notices;    /* for --strict */
    struct error cause;  /* that ended the last attempt */
};

/* The end of a message about the loss of a gang's slot 0. */
#define SLOT_0_IS_FINAL                                                        \
    "proc 0 holds the job's output and files, so the gang cannot restart "     \
    "without it"

/* All of one launcher's options. */
struct config {
    struct job_options job;
    struct world_options world; /* of the programs on the command line */
    struct slot_request slot;
    /* This slot's programs.  There is at least one, whose argv may be empty. */
    struct apps apps;
    char *const *arguments; /* the whole command line; borrowed */
    bool has_rank_order;    /* the user chose the order */
    bool report;
    bool json;
    bool timing;
    bool has_join_timeout; /* the user chose the timeout */
    double join_timeout;
    double grace;
    double timeout; /* 0 for none */
    struct attempt attempt;
    /* The error in the command line; the status is 0 if there is none.  A slot
     * with an error still joins, so that the others do not wait for it. */
    struct error config_error;
};

/* Return a copy of CONFIG with the defaults that depend on SLOT filled in.  The
 * copy borrows CONFIG's members. */
struct config config_complete(const struct config *config,
                              const struct slot *slot);

/* Return whether slot 0 may be gone, with files that a new one would lack. */
bool attempt_doubts_slot_0(const struct attempt *attempt);

void job_options_release(struct job_options *options);
void world_options_release(struct world_options *options);

#endif
