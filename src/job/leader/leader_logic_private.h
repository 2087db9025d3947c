/* What the files of the leader's state machine share:
 *
 *     leader_logic.c         the tables, and the start and end of the job
 *     leader_logic_worlds.c  starts worlds and follows them to their ends
 *     leader_logic_faults.c  responds to faults, and announces the result
 *     leader_logic_restart.c decides whether the ranks start again
 *
 * The functions named on_* and enter_* are the handlers of base/fsm.h. */
#ifndef PCL_JOB_LEADER_LEADER_LOGIC_PRIVATE_H
#define PCL_JOB_LEADER_LEADER_LOGIC_PRIVATE_H

#include <sys/queue.h>

#include "base/fsm.h"
#include "job/leader/job_result.h"
#include "job/leader/leader_logic.h"
#include "job/leader/pending.h"

/* A world, from its WORLD message until its last rank has exited. */
struct world_status {
    int number;
    bool is_running;
    bool is_awaited;
    bool is_killed;
    struct pending *pending;   /* the slots' READY, and then RANKS_EXITED */
    int lowest_finalize_count; /* of the ranks that have exited */
    TAILQ_ENTRY(world_status) entry;
};

/* With --keep-going, a rank that has failed in the current round. */
struct failed_rank {
    struct job_msg notification;
    char *text; /* NULL if the rank is not to be named */
};

struct leader_logic {
    struct leader_logic_config config;
    struct fsm fsm;
    struct fsm_queue actions;
    struct pending *pending; /* the replies that the state waits for */
    bool *is_lost;           /* by slot */
    enum stop_mode stop_mode;
    bool has_started;
    bool is_terminated;
    bool is_ended_on_purpose;  /* by a signal to slot 0, or by --timeout */
    struct error incomplete;   /* why files are missing; status 0 if none are */
    bool is_stage_out_limited; /* a signal has come during STAGE_OUT */

    TAILQ_HEAD(, world_status) worlds;
    int running_count;

    struct job_history history;
    bool has_settled;              /* this round has waited for late reports */
    struct fsm_queue failed_ranks; /* of struct failed_rank */
    int named_count;               /* failed ranks that messages have named */
    struct fault named;            /* the first of those */
    double probe_seconds;          /* 0 until a failure has been survived */
    struct fault trigger;          /* the first fault that ends the job */
    struct fault announced;        /* the final result */
    enum sequel announced_sequel;
    int step_killed_slot; /* the killed_slot of the last step's result */
};

/* leader_logic.c */
void leader_logic_do(struct leader_logic *logic, struct leader_action action);
void leader_logic_broadcast(struct leader_logic *logic, struct job_msg msg);
void leader_logic_start_timer(struct leader_logic *logic,
                              enum leader_timer timer, double seconds);

/* leader_logic_worlds.c */
struct world_status *world_status_find(const struct leader_logic *logic,
                                       int number);
void world_status_destroy(struct leader_logic *logic,
                          struct world_status *world);
int on_world_planned(void *owner, const void *data);
int on_world_ready(void *owner, const void *data);
int on_world_checked(void *owner, const void *data);
int on_world_failed(void *owner, const void *data);
int on_world_connected(void *owner, const void *data);
int on_world_blocked(void *owner, const void *data);
int on_ranks_exited(void *owner, const void *data);

/* leader_logic_faults.c */

/* Return "job" or "step", for messages. */
const char *leader_logic_noun(const struct leader_logic *logic);

void leader_logic_record(struct leader_logic *logic, const struct fault *fault);

/* Record FAULT as a reason to end the job.  Return LEADER_ON_FAILED. */
int leader_logic_fail(struct leader_logic *logic, const struct fault *fault);

/* Print FAULT, which the job survives, unless it has been named already. */
void leader_logic_name(struct leader_logic *logic, const struct fault *fault);

/* Print the result, if it is a failure and has not been announced.  Return
 * whether it became final in this call. */
bool leader_logic_announce(struct leader_logic *logic);

/* Log why files are missing, unless that was announced as the job's result. */
void leader_logic_log_incomplete(struct leader_logic *logic);

int on_staged_out(void *owner, const void *data);
int on_fault(void *owner, const void *data);
int on_fault_after_signal(void *owner, const void *data);
int enter_diagnose(void *owner, const void *data);
int on_settle_timer(void *owner, const void *data);
int on_synced(void *owner, const void *data);
int on_probe_timer(void *owner, const void *data);
int on_probed(void *owner, const void *data);

/* leader_logic_restart.c.  These are about the announced result. */

/* Return the line for an attempt that another follows.  The caller frees it. */
char *leader_logic_describe_sequel(const struct leader_logic *logic);

/* Return a remark on why no attempt follows, or "". */
const char *leader_logic_explain_end(const struct leader_logic *logic);

#endif
