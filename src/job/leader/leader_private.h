/* What lead.c and lead_news.c share. */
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

/* Each phase up to STOPPING ends when every slot has answered. */
enum leader_state {
    LEADER_JOIN,     /* JOIN */
    LEADER_DISCOVER, /* SURVEYED */
    LEADER_NET_TEST, /* SOUNDED */
    LEADER_PREPARE,  /* READY */
    LEADER_RUN,      /* IDLE, for every world */
    LEADER_STOP,     /* DONE */
    LEADER_FLUSH,    /* the rest of the output */
    LEADER_REPORT,   /* our own last message */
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
    const struct placement *placement; /* the canvass's, once it has one */
    const struct plan *plan;           /* likewise */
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
    struct timer *suspect;
    struct timer *grace;
    struct timer *timeout;
    struct timer *last_words;
    struct timer *step;
};

/* All slots have joined. */
void leader_discover(struct leader *leader);

/* SLOT has sent what that phase awaits; the last to do so begins the next. */
void leader_on_reply(struct leader *leader, int slot,
                     enum leader_state awaited_in);

void leader_end_spawning(struct leader *leader);
void leader_stop(struct leader *leader, enum stop_mode mode);

/* Kill the ranks that have outstayed a signal.  WHEN is for the message. */
void leader_end_grace(struct leader *leader, const char *when);

/* No slot has anything left to stop. */
void leader_finish(struct leader *leader);

#endif
