/* What the files around the leader's state machine share.  leader_events.c
 * turns messages and timers into its events, and leader.c and leader_files.c
 * perform its actions.
 */
#ifndef PCL_JOB_LEADER_LEADER_PRIVATE_H
#define PCL_JOB_LEADER_LEADER_PRIVATE_H

#include "base/timer.h"
#include "batch/condor_job_attrs.h"
#include "exchange/names_server.h"
#include "job/leader/hang_report.h"
#include "job/leader/leader.h"
#include "job/leader/quorum.h"
#include "job/leader/signal_filter.h"
#include "job/leader/spawn_queue.h"

struct leader {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    const struct slot *slot;
    const struct config *config;
    struct leader_output output;

    struct leader_logic *logic;
    bool is_acting; /* the logic's actions are being performed */
    struct timer *timers[LEADER_TIMER_COUNT];
    struct timer *output_poll;

    struct quorum *quorum;
    struct allocation *allocation;
    struct planner *planner;
    struct spawn_queue *spawn_queue; /* while worlds may start */
    struct error refusal; /* why the last spawned world cannot start */
    struct name_server *name_server;
    struct signal_filter *signal_filter;
    int terminated_by; /* the first terminating signal, or 0 */
    bool has_timed_out;
    bool is_staging; /* files are really moving in the current state */
    struct hang_query *stall_query;
    struct hang_query *timeout_query;
    int stalled_slot_count; /* in the current stall probe */
    int empty_slot_count;

    struct report *report;
    struct timing *timing;
    struct job_attrs *job_attrs;
    int joined_count;
};

/* leader.c */

/* Post EVENT to the state machine, and perform the actions that follow. */
void leader_post(struct leader *leader, struct leader_event event);
void leader_act(struct leader *leader);

/* Post EVENT, whose actions are left for leader_act(). */
void leader_note(struct leader *leader, struct leader_event event);

/* Post that WORLD cannot start, because of ERROR.  leader_act() must follow. */
void leader_refuse_world(struct leader *leader, int world,
                         const struct error *error);

/* leader_files.c */
void leader_stage_in(struct leader *leader);
void leader_stage_out(struct leader *leader, bool is_checkpoint);

/* leader_events.c */
void leader_create_timers(struct leader *leader);
void leader_sync_slots(struct leader *leader);
void leader_probe_slots(struct leader *leader);

#endif
