/* The leader's state machine: it decides when the job's worlds start, when the
 * job stops, and with what status and message.  Each step of a job script has
 * another such machine, which begins at STAGE_IN and treats the step as its
 * job.  It does no I/O.  Its owner, step.c or a simulation, posts events to it
 * and performs the actions that it returns. */
#ifndef PCL_JOB_LEADER_LEADER_LOGIC_H
#define PCL_JOB_LEADER_LEADER_LOGIC_H

#include "job/proto/protocol.h"

enum leader_state {
    LEADER_JOIN,      /* waiting for every slot's JOIN */
    LEADER_ADDRESSES, /* for every slot's ADDRESSES */
    LEADER_DISCOVER,  /* for every slot's RESOURCES */
    LEADER_STAGE_IN,  /* for the slots to have their inputs */
    LEADER_PREPARE,   /* for the main world to start */
    LEADER_RUN,       /* for every world to end */
    LEADER_DIAGNOSE,  /* a rank has failed: for every slot's other failures */
    LEADER_TERMINATE, /* after a terminating signal: for the ranks to exit */
    LEADER_STOP,      /* for every slot's CLEANED_UP */
    LEADER_STAGE_OUT, /* for the slots' files to reach slot 0 */
    LEADER_FLUSH,     /* for the ranks' output to be written */
    LEADER_REPORT,    /* for the leader's last message to be written */
    LEADER_EXIT,
    LEADER_STATE_COUNT,
};

/* A comment names the fields of struct leader_event that an event uses. */
enum leader_event_kind {
    LEADER_ON_NOTHING,

    LEADER_ON_ADMITTED, /* a step has been given its slots */

    /* From the slots. */
    LEADER_ON_JOIN, /* fault: why the slot cannot take part, or none */
    LEADER_ON_ADDRESSES,
    LEADER_ON_RESOURCES,
    LEADER_ON_READY,        /* world */
    LEADER_ON_CONNECTED,    /* world */
    LEADER_ON_FAULT,        /* fault */
    LEADER_ON_BLOCKED,      /* world */
    LEADER_ON_RANKS_EXITED, /* world */
    LEADER_ON_CLEANED_UP,
    LEADER_ON_SIGNAL,      /* msg; one that does not end the job */
    LEADER_ON_TERMINATION, /* msg, is_new; fault: what it would mean */
    LEADER_ON_SLOT_LOST,   /* fault, is_lost */

    /* The outcomes of actions. */
    LEADER_ON_NET_UNTESTED,  /* no NET_TEST is needed */
    LEADER_ON_STAGED,        /* fault: why files are missing, or none */
    LEADER_ON_WORLD_PLANNED, /* world, is_awaited: its WORLD has been sent */
    LEADER_ON_WORLD_CHECKED, /* world */
    LEADER_ON_WORLD_FAILED,  /* world, fault: it cannot be started */
    LEADER_ON_SYNCED,
    LEADER_ON_PROBED, /* is_stalled */
    LEADER_ON_OUTPUT_WRITTEN,

    /* Timers, and other reasons to stop. */
    LEADER_ON_SETTLE_TIMER,
    LEADER_ON_PROBE_TIMER,
    LEADER_ON_ANNOUNCE_TIMER,
    LEADER_ON_KILL_TIMER,
    LEADER_ON_DEADLINE, /* fault: --timeout, --grace or a second Ctrl-C */

    /* Posted by the machine itself. */
    LEADER_ON_ALL_REPLIED,
    LEADER_ON_TRANSFERRED,
    LEADER_ON_STARTED,
    LEADER_ON_RANK_FAILED,
    LEADER_ON_RESUMED,
    LEADER_ON_SIGNALLED,
    LEADER_ON_FINISHED,
    LEADER_ON_FAILED,
    LEADER_ON_REPORTED,
    LEADER_EVENT_COUNT,
};

/* The pointers are borrowed for the call. */
struct leader_event {
    enum leader_event_kind kind;
    int slot; /* that the event comes from */
    int world;
    const struct fault *fault;
    const struct job_msg *msg;
    const bool *is_lost; /* by slot */
    bool is_new;         /* the signal is no duplicate of another slot's */
    bool is_awaited;     /* the world's parent waits for it in MPI_Comm_spawn */
    bool is_stalled;     /* every remaining rank is stuck inside MPI */
};

enum leader_timer {
    LEADER_TIMER_SETTLE,   /* post LEADER_ON_SETTLE_TIMER */
    LEADER_TIMER_PROBE,    /* post LEADER_ON_PROBE_TIMER */
    LEADER_TIMER_ANNOUNCE, /* post LEADER_ON_ANNOUNCE_TIMER */
    LEADER_TIMER_KILL,     /* post LEADER_ON_KILL_TIMER */
    LEADER_TIMER_GRACE,    /* post LEADER_ON_DEADLINE */
    LEADER_TIMER_TIMEOUT,  /* post LEADER_ON_DEADLINE */
    LEADER_TIMER_COUNT,
};

/* A comment names the fields of struct leader_action that an action uses, and
 * the event that is to follow it. */
enum leader_action_kind {
    LEADER_DO_CHANGE_STATE, /* from, to, text: a description for -v -v */
    LEADER_DO_BROADCAST,    /* msg */
    LEADER_DO_START_TIMER,  /* timer, seconds; unless it is running */
    LEADER_DO_LOG,          /* text */
    LEADER_DO_SHORTEN_JOIN, /* the job has failed, so wait less for the slots */
    LEADER_DO_DISCOVER,     /* send DISCOVER; perhaps ON_NET_UNTESTED */
    LEADER_DO_TEST_NETWORK, /* send NET_TEST, if it is needed */
    LEADER_DO_STAGE_IN,     /* send ALLOCATION; ON_STAGED */
    LEADER_DO_STAGE_OUT,    /* sequel; ON_STAGED, unless the state changes */
    LEADER_DO_PLAN_MAIN_WORLD, /* ON_WORLD_PLANNED or ON_WORLD_FAILED */
    LEADER_DO_CHECK_WORLD,     /* world; ON_WORLD_CHECKED or ON_WORLD_FAILED */
    LEADER_DO_WORLD_STARTED,   /* world */
    LEADER_DO_WORLD_REFUSED,   /* world: a spawned one, which will not start */
    LEADER_DO_WORLD_ENDED,     /* world, status */
    LEADER_DO_SYNC_SLOTS,      /* call RPC_FAULT_SYNC; ON_SYNCED */
    LEADER_DO_PROBE_SLOTS,     /* call RPC_STALL_PROBE; ON_PROBED */
    LEADER_DO_AWAIT_OUTPUT,    /* ON_OUTPUT_WRITTEN */
    LEADER_ACTION_COUNT,
};

struct leader_action {
    enum leader_action_kind kind;
    enum leader_state from;
    enum leader_state to;
    struct job_msg msg;
    enum leader_timer timer;
    double seconds;
    int world;
    int status;
    enum sequel sequel;
    char *text; /* NULL, or for the caller to free */
};

struct leader_logic_config {
    int slot_count;
    bool keep_going;
    bool starts_ranks; /* false for --dry-run and --check */
    double grace;
    double timeout;        /* 0 for none */
    int checkpoint_status; /* 0 for none */
    int main_world; /* the number of the step, or MAIN_WORLD for the job */
    int restart;    /* how many restarts the job has had */
    int restart_limit;
    bool slots_return; /* a slot that is lost or evicted can join again */
};

struct leader_logic;

struct leader_logic *
leader_logic_create(const struct leader_logic_config *config);
void leader_logic_destroy(struct leader_logic *logic);

void leader_logic_post(struct leader_logic *logic,
                       const struct leader_event *event);

/* Post the event for SLOT's MSG, if its kind stands for one by itself. */
void leader_logic_receive(struct leader_logic *logic, int slot,
                          const struct job_msg *msg);

/* Tell the job's machine that a step has ended with RESULT.  If the script then
 * fails at once, a SIGKILL that ended its last step counts as the reason. */
void leader_logic_note_step_result(struct leader_logic *logic,
                                   const struct fault *result);

/* Take the oldest action that has yet to be performed.  Return false if there
 * is none.  Performing an action may post another event. */
bool leader_logic_next_action(struct leader_logic *logic,
                              struct leader_action *action);

enum leader_state leader_logic_state(const struct leader_logic *logic);

/* Return the job's result so far.  It is final once it has been announced. */
struct fault leader_logic_result(const struct leader_logic *logic);

/* Return what is to follow this attempt, if it were to end now.  A restart is
 * certain once the result has been announced. */
enum sequel leader_logic_sequel(const struct leader_logic *logic);

/* Return whether the start or the cleanup of the job is waiting for SLOT. */
bool leader_logic_awaits(const struct leader_logic *logic, int slot);

/* Return the lowest slot that has a running rank, or 0. */
int leader_logic_busy_slot(const struct leader_logic *logic);

#endif
