/* What differs between batch systems, once a slot has been described.  Each
 * system has one constant table, to which struct slot points, so that no code
 * outside src/batch tests which system it runs under.  Such code may test what
 * a slot has, such as a scratch directory. */
#ifndef PCL_BATCH_BATCH_OPS_H
#define PCL_BATCH_BATCH_OPS_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/strv.h"

/* A rank's position in its world and on its node. */
struct batch_rank {
    int rank;
    int size;
    int local_rank;
    int local_size;
};

/* Where the ranks of a world run, as one slot sees it.  The arrays are
 * borrowed. */
struct batch_world {
    int size;
    const int *slots; /* by rank */
    int slot_count;
    const char *const *hosts; /* by slot */
    int own_slot;
    int cpus_per_rank;      /* in that slot */
    bool has_cpus_per_rank; /* the user asked for that number */
};

/* An operation is NULL if the batch system has no such feature. */
struct batch_ops {
    /* The fixes that error messages suggest for too few CPUs in the job, too
     * few in one slot, no GPU, and slots that have not joined.  The last, for a
     * slot that has not found slot 0, may be NULL for the usual fix. */
    const char *job_cpus_hint;
    const char *slot_cpus_hint;
    const char *gpus_hint;
    const char *join_hint;
    const char *slot_0_hint;

    /* The macro that gives each slot its own file name in a submit file. */
    const char *slot_macro;

    /* The fix for too little memory, and the setting that asks for memory, up
     * to its value.  That is for each CPU if the slots are tasks. */
    const char *memory_hint;
    const char *memory_setting;

    /* The default of --join-timeout, and how long a job that has failed waits
     * for the other slots, to give them its status. */
    double join_seconds;
    double failed_join_seconds;

    /* Each slot is one task of the user's own parallel launch.  Ranks are then
     * numbered as those tasks are, and see all GPUs of their host, unless GPUs
     * were requested per task. */
    bool slots_are_tasks;

    /* The batch system starts a slot again after it has evicted it, perhaps on
     * another host, while the job's other slots go on running. */
    bool slots_can_return;

    /* Add one short line to the job's log.  This blocks. */
    void (*log)(const char *text);

    /* Return the prefix of the site's Open MPI, or NULL.  This blocks.  The
     * caller frees the result. */
    char *(*find_site_mpi)(void);

    /* Return whether a signal from SENDER has also been sent to the ranks. */
    bool (*signals_ranks)(pid_t sender);

    /* The batch system's variables describe the launchers that it has started.
     * These operations make them describe a world, and then one of its ranks.
     */
    void (*set_world_variables)(struct strv *env,
                                const struct batch_world *world);
    void (*set_rank_variables)(struct strv *env, const struct batch_rank *rank);

    /* Remove the variables that the system's own job scripts do not have. */
    void (*unset_step_variables)(struct strv *env);
};

/* The operations for a slot that no batch system has started. */
extern const struct batch_ops no_batch_ops;

/* The join hint and timeout that several batch systems share. */
#define BATCH_JOIN_HINT                                                        \
    "raise --join-timeout if input transfer is slow; if a script runs the "    \
    "launcher in only one slot, add --local"
enum { BATCH_JOIN_SECONDS = 1200 };

#endif
