/* What lead.c and lead_news.c share. */
#ifndef PCL_JOB_LEADER_LEADER_PRIVATE_H
#define PCL_JOB_LEADER_LEADER_PRIVATE_H

#include "base/timer.h"
#include "job/leader/hang_query.h"
#include "job/leader/leader.h"
#include "job/leader/pending.h"
#include "job/leader/planner.h"
#include "job/leader/quorum.h"
#include "job/leader/signal_filter.h"
#include "job/leader/spawn_queue.h"

/* Each phase up to STOPPING ends when every slot has answered. */
enum phase {
    PHASE_GATHERING, /* JOIN */
    PHASE_SURVEYING, /* SURVEYED */
    PHASE_SOUNDING,  /* SOUNDED */
    PHASE_PREPARING, /* READY */
    PHASE_RUNNING,   /* IDLE, for every world */
    PHASE_STOPPING,  /* DONE */
    PHASE_WRITING,   /* the rest of the output */
    PHASE_SPEAKING,  /* our own last message */
    PHASE_OVER,
};

struct lead {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;
    const struct config *config;
    struct agent *agent;
    enum phase phase;
    struct gathering *gathering;
    struct canvass *canvass;
    const struct placement *placement; /* the canvass's, once it has one */
    const struct plan *plan;           /* likewise */
    struct roll *roll;
    bool *is_lost; /* by slot */
    struct report *report;
    struct job_attrs *job_attrs;
    int joined_count;
    struct relay *relay;
    struct timing *timing;
    int terminated_by; /* the first terminating signal, or 0 */
    bool has_stalled;
    bool has_timed_out;
    struct name_server *name_server;
    struct ledger *ledger;
    struct spawner *spawner; /* while worlds may start */
    struct inquiry *inquiry;
    struct timer *suspect;
    struct timer *grace;
    struct timer *timeout;
    struct timer *last_words;
    struct timer *step;
};

/* All slots have joined. */
void lead_discover(struct lead *lead);

/* SLOT has sent what that phase awaits; the last to do so begins the next. */
void lead_on_answer(struct lead *lead, int slot, enum phase awaited_in);

void lead_end_spawning(struct lead *lead);
void lead_stop(struct lead *lead, enum stop_mode mode);

/* Kill the ranks that have outstayed a signal.  WHEN is for the message. */
void lead_cut_grace(struct lead *lead, const char *when);

/* No slot has anything left to stop. */
void lead_finish(struct lead *lead);

#endif
