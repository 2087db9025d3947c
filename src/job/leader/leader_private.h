/* The leader's state, shared by its state machine (leader.c) and its message
 * handlers (leader_events.c).  The leader directs the job from slot 0. */
#ifndef PCL_JOB_LEADER_LEADER_PRIVATE_H
#define PCL_JOB_LEADER_LEADER_PRIVATE_H

#include "base/timer.h"
#include "job/leader/hang_report.h"
#include "job/leader/leader.h"
#include "job/leader/pending.h"
#include "job/leader/planner.h"
#include "job/leader/quorum.h"
#include "job/leader/signal_filter.h"
#include "job/leader/spawn_queue.h"

/* Each state up to LEADER_STOP ends when every slot has sent the message that
 * is named beside it.  The code compares states by their order. */
enum leader_state {
    LEADER_JOIN,     /* JOIN */
    LEADER_DISCOVER, /* RESOURCES */
    LEADER_NET_TEST, /* NET_RESULT */
    LEADER_PREPARE,  /* READY */
    LEADER_RUN,      /* RANKS_EXITED, for every world */
    LEADER_STOP,     /* CLEANED_UP */
    LEADER_FLUSH,    /* until the ranks' output is written */
    LEADER_REPORT,   /* until the final message is written */
    LEADER_EXIT,
};

struct leader {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;
    const struct config *config;
    struct leader_output output;
    enum leader_state state;
    struct quorum *quorum;
    struct planner *planner;
    /* These two are borrowed from the planner, and NULL until it has run. */
    const struct placement *placement;
    const struct plan *plan;
    struct pending *pending;
    bool *is_lost; /* by slot */
    struct report *report;
    struct job_attrs *job_attrs;
    int joined_count;
    struct signal_filter *signal_filter;
    struct timing *timing;
    int terminated_by; /* the first terminating signal, or 0 */
    bool has_stalled;
    bool has_timed_out;
    struct name_server *name_server;
    struct world_monitor *world_monitor;
    struct spawn_queue *spawn_queue; /* while worlds may start */
    struct hang_query *hang_query;
    struct timer *root_cause_wait; /* stops the job after a secondary fault */
    struct timer *grace;
    struct timer *timeout;
    struct timer *announce; /* prints the final message during a stop */
    struct timer *step;
};

/* Begin discovery.  Call this when all slots have joined. */
void leader_discover(struct leader *leader);

/* Record that SLOT has sent the message that the state AWAITED_IN waits for.
 * The last slot's reply begins the next state. */
void leader_on_reply(struct leader *leader, int slot,
                     enum leader_state awaited_in);

void leader_end_spawning(struct leader *leader);
void leader_stop(struct leader *leader, enum stop_mode mode);

/* Kill the ranks that still run after a terminating signal.  WHEN ends the
 * message, as in "when --grace ran out". */
void leader_end_grace(struct leader *leader, const char *when);

/* Flush the output and end the job, once no slot has anything left to stop. */
void leader_finish(struct leader *leader);

#endif
