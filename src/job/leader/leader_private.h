/* What the leader's files share.  leader_events.c turns messages into the
 * events of the state machines (step.h), and leader.c and leader_files.c
 * perform the actions that only the job's machine has. */
#ifndef PCL_JOB_LEADER_LEADER_PRIVATE_H
#define PCL_JOB_LEADER_LEADER_PRIVATE_H

#include "batch/condor_job_attrs.h"
#include "exchange/names_server.h"
#include "job/leader/leader.h"
#include "job/leader/leader_queries.h"
#include "job/leader/quorum.h"
#include "job/leader/signal_filter.h"
#include "job/leader/step.h"
#include "job/leader/step_server.h"
#include "job/leader/usage_table.h"

struct leader {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    const struct slot *slot;
    const struct config *config;
    struct output_tail *output_tail;

    struct step *job;
    TAILQ_HEAD(, step) steps;        /* the job's, and then the script's */
    struct step_server *step_server; /* NULL unless the job has a script */

    struct quorum *quorum;
    struct allocation *allocation;
    struct planner *planner;
    struct name_server *name_server;
    struct signal_filter *signal_filter;
    bool
        is_staging; /* the job's files are really moving in its current state */
    bool has_file_notices; /* of any step or attempt, for --strict */
    bool expects_eviction; /* see leader_expect_eviction() */

    struct leader_queries *queries;
    struct timing *timing;
    struct usage_table *usage_table;
    struct job_attrs *job_attrs;
    int joined_count;
    double deadline; /* of --timeout, by timer_now(); 0 until ranks start */
};

/* leader.c */

/* Ranks have exited, so a step or a spawn that is waiting may fit now. */
void leader_note_free_cpus(struct leader *leader);

/* leader_files.c */
void leader_stage_in(struct leader *leader);
void leader_stage_out(struct leader *leader, enum sequel sequel);

/* leader_events.c */

/* Return the step NUMBER, or NULL if it has ended or is frozen. */
struct step *leader_find_step(const struct leader *leader, int number);

/* The handler of RPC_SPAWN. */
int leader_spawn_cb(struct rpc_id id, struct reader *request, void *arg);

#endif
