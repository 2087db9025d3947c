/* The agent's state machine: it decides what one slot does in response to the
 * leader's messages and to its own ranks, from joining until it has cleaned up.
 * Each step of a job script has another such machine.  It does no I/O.  Its
 * owner, slot_step.c or a simulation, posts events to it and performs the
 * actions that it returns. */
#ifndef PCL_JOB_AGENT_AGENT_LOGIC_H
#define PCL_JOB_AGENT_AGENT_LOGIC_H

#include "job/proto/protocol.h"

enum agent_state {
    AGENT_DISCOVER, /* waiting for the ALLOCATION */
    AGENT_RUN,      /* worlds come and go */
    AGENT_WAIT_EOF, /* for the ranks' helper processes to close their pipes */
    AGENT_KILL,     /* for the last process to die */
    AGENT_DRAIN,    /* for the output to be passed on */
    AGENT_DONE,
    AGENT_STATE_COUNT,
};

/* A comment names the fields of struct agent_event that an event uses. */
enum agent_event_kind {
    AGENT_ON_NOTHING,

    /* From the leader.  agent_logic_receive() posts those that have a msg. */
    AGENT_ON_ALLOCATION,
    AGENT_ON_WORLD,       /* world, rank_count, keep_going */
    AGENT_ON_START,       /* world, msg */
    AGENT_ON_KILL,        /* world, msg */
    AGENT_ON_WORLD_END,   /* world, msg */
    AGENT_ON_EARLY_EXIT,  /* world, msg */
    AGENT_ON_RANK_FAILED, /* world, msg */
    AGENT_ON_SIGNAL,      /* msg */
    AGENT_ON_STOP,        /* msg */
    AGENT_ON_CUT_OFF,     /* the leader cannot be reached any more */
    AGENT_ON_SYNC,        /* RPC_FAULT_SYNC, after each RANK_ENDING so far */

    /* From a world's ranks.  LOCAL_RANK is -1 for one that runs in another
     * slot, and only uses this slot's PMIx server. */
    AGENT_ON_RANK_CHANGED, /* world, local_rank, client */
    AGENT_ON_RANK_ENDING,  /* world, local_rank: a RANK_FAULT will follow */
    AGENT_ON_RANK_FAULT,   /* world, local_rank, fault */

    /* The outcomes of actions. */
    AGENT_ON_PREPARED,       /* world */
    AGENT_ON_PREPARE_FAILED, /* world */
    AGENT_ON_RANKS_EXITED,   /* world: every RANK_FAULT has been posted */
    AGENT_ON_PIPES_CLOSED,
    AGENT_ON_PROCESSES_GONE,
    AGENT_ON_OUTPUT_SENT,

    /* Timers. */
    AGENT_ON_DEADLINE,
    AGENT_ON_SYNC_TIMER,
    AGENT_ON_BLOCKED_TIMER, /* world */

    /* Posted by the machine itself. */
    AGENT_ON_STOP_NORMAL,
    AGENT_ON_STOP_KILL,
    AGENT_EVENT_COUNT,
};

/* The pointers are borrowed for the call. */
struct agent_event {
    enum agent_event_kind kind;
    int world;
    int rank_count; /* in this slot */
    bool keep_going;
    int local_rank;
    const struct client *client;
    const struct fault *fault;
    const struct job_msg *msg;
};

/* A comment names the fields of struct agent_action that an action uses, and
 * the event that is to follow it.  Starting a timer replaces its earlier time.
 */
enum agent_action_kind {
    AGENT_DO_TRACE,      /* text: a transition, for -v -v */
    AGENT_DO_SEND,       /* msg, to the leader */
    AGENT_DO_SEND_FAULT, /* fault */
    AGENT_DO_SEND_READY, /* world; with its error, if it has one */
    AGENT_DO_REPLY_TO_SYNC,
    AGENT_DO_PREPARE,             /* world; ON_PREPARED or ON_PREPARE_FAILED */
    AGENT_DO_START_RANKS,         /* world; ON_RANKS_EXITED */
    AGENT_DO_KILL_RANKS,          /* world */
    AGENT_DO_NOTIFY_RANKS,        /* world, msg: a RANK_FAILED */
    AGENT_DO_REMOVE_WORLD,        /* world */
    AGENT_DO_SIGNAL_RANKS,        /* msg: a SIGNAL */
    AGENT_DO_LIMIT_OUTPUT,        /* give up on a reader that has stalled */
    AGENT_DO_CLEAN_UP,            /* ON_OUTPUT_SENT */
    AGENT_DO_CHECK_TRANSFER,      /* warn of files that HTCondor may lose */
    AGENT_DO_START_DEADLINE,      /* seconds; ON_DEADLINE */
    AGENT_DO_START_SYNC_TIMER,    /* seconds; ON_SYNC_TIMER */
    AGENT_DO_START_BLOCKED_TIMER, /* world, seconds; ON_BLOCKED_TIMER */
    AGENT_ACTION_COUNT,
};

/* The caller frees TEXT and FAULT, which may be NULL. */
struct agent_action {
    enum agent_action_kind kind;
    int world;
    struct job_msg msg;
    double seconds;
    char *text;
    struct fault *fault;
};

struct agent_logic;

struct agent_logic *agent_logic_create(void);
void agent_logic_destroy(struct agent_logic *logic);

/* In AGENT_WAIT_EOF the owner posts ON_PIPES_CLOSED when that has happened.  In
 * AGENT_KILL it kills every process that remains, until ON_PROCESSES_GONE. */
enum agent_state agent_logic_state(const struct agent_logic *logic);

void agent_logic_post(struct agent_logic *logic,
                      const struct agent_event *event);

/* Post the event for the leader's MSG. */
void agent_logic_receive(struct agent_logic *logic, const struct job_msg *msg);

/* Take the oldest action that has yet to be performed.  Return false if there
 * is none.  Performing an action may post another event. */
bool agent_logic_next_action(struct agent_logic *logic,
                             struct agent_action *action);

#endif
