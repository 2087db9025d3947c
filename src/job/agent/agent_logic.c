#include "job/agent/agent_logic_private.h"

#include <stdlib.h>

enum {
    WAIT_EOF_SECONDS = 1, /* for a 'tee' that a finished rank left behind */
    KILL_SECONDS = 10,    /* beyond this, a process is stuck in the kernel */
    SYNC_SECONDS = 1,     /* for a dying rank's status to become known */
};

void agent_logic_do(struct agent_logic *logic, struct agent_action action)
{
    fsm_queue_push(&logic->actions, &action, sizeof(action));
}

static int logic_request(struct agent_logic *logic, enum agent_action_kind kind,
                         double seconds)
{
    agent_logic_do(logic,
                   (struct agent_action){.kind = kind, .seconds = seconds});
    return AGENT_ON_NOTHING;
}

static int on_signal(void *owner, const void *data)
{
    agent_logic_do(owner, (struct agent_action){
                              .kind = AGENT_DO_SIGNAL_RANKS,
                              .msg = *((const struct agent_event *)data)->msg});
    return AGENT_ON_NOTHING;
}

static int on_cut_off(void *owner, const void *data)
{
    logic_request(owner, AGENT_DO_LIMIT_OUTPUT, 0);
    return AGENT_ON_STOP_KILL;
}

static int on_stop(void *owner, const void *data)
{
    int mode = ((const struct agent_event *)data)->msg->mode;

    if (mode == STOP_KILL_NO_WAIT)
        return on_cut_off(owner, data);
    return mode == STOP_NORMAL ? AGENT_ON_STOP_NORMAL : AGENT_ON_STOP_KILL;
}

/* The reply must follow the faults of all ranks that were dying when the
 * request came, since one of them may have caused the failure that the leader
 * knows. */
static int on_sync(void *owner, const void *data)
{
    ((struct agent_logic *)owner)->owes_sync_reply = true;
    return logic_request(owner, AGENT_DO_START_SYNC_TIMER, SYNC_SECONDS);
}

static int on_sync_timer(void *owner, const void *data)
{
    struct agent_logic *logic = owner;

    if (logic->owes_sync_reply)
        world_logics_forget_ending(logic);
    return AGENT_ON_NOTHING;
}

static int enter_wait_eof(void *owner, const void *data)
{
    return logic_request(owner, AGENT_DO_START_DEADLINE, WAIT_EOF_SECONDS);
}

static int enter_kill(void *owner, const void *data)
{
    return logic_request(owner, AGENT_DO_START_DEADLINE, KILL_SECONDS);
}

static int enter_drain(void *owner, const void *data)
{
    world_logics_destroy(owner);
    return logic_request(owner, AGENT_DO_CLEAN_UP, 0);
}

static int enter_done(void *owner, const void *data)
{
    logic_request(owner, AGENT_DO_CHECK_TRANSFER, 0);
    agent_logic_do(owner, (struct agent_action){.kind = AGENT_DO_SEND,
                                                .msg.kind = JOB_CLEANED_UP});
    return AGENT_ON_NOTHING;
}

static const struct fsm_state states[AGENT_STATE_COUNT] = {
    [AGENT_DISCOVER] = {"DISCOVER", NULL},
    [AGENT_RUN] = {"RUN", NULL},
    [AGENT_WAIT_EOF] = {"WAIT_EOF", enter_wait_eof},
    [AGENT_KILL] = {"KILL", enter_kill},
    [AGENT_DRAIN] = {"DRAIN", enter_drain},
    [AGENT_DONE] = {"DONE", enter_done},
};

/* clang-format off */
#define IN(state) FSM_IN(AGENT_##state)
#define WITH_RANKS (IN(RUN) | IN(WAIT_EOF) | IN(KILL))
#define ALWAYS (~0U)
#define CALL(states, event, handler) {(states), AGENT_ON_##event, 0, (handler)}
#define MOVE(states, event, to) {(states), AGENT_ON_##event, AGENT_##to, NULL}

static const struct fsm_rule rules[] = {
    MOVE(IN(DISCOVER), ALLOCATION,     RUN),
    MOVE(IN(RUN),      STOP_NORMAL,    WAIT_EOF),
    MOVE(IN(DISCOVER) | IN(RUN) | IN(WAIT_EOF), STOP_KILL, KILL),
    MOVE(IN(WAIT_EOF), PIPES_CLOSED,   KILL),
    MOVE(IN(WAIT_EOF), DEADLINE,       KILL),
    MOVE(IN(KILL),     PROCESSES_GONE, DRAIN),
    MOVE(IN(KILL),     DEADLINE,       DRAIN),
    MOVE(IN(DRAIN),    OUTPUT_SENT,    DONE),

    CALL(IN(RUN),      WORLD,          on_new_world),
    CALL(IN(RUN),      PREPARED,       on_world_event),
    CALL(IN(RUN),      PREPARE_FAILED, on_world_event),
    CALL(IN(RUN),      START,          on_world_event),
    CALL(IN(RUN),      RANK_CHANGED,   on_world_event),
    CALL(IN(RUN),      RANK_ENDING,    on_world_event),
    CALL(WITH_RANKS,   RANK_FAULT,     on_world_event),
    CALL(IN(RUN),      EARLY_EXIT,     on_world_event),
    CALL(IN(RUN),      BLOCKED_TIMER,  on_world_event),
    CALL(IN(RUN),      RANK_FAILED,    on_world_event),
    CALL(IN(RUN),      KILL,           on_world_event),
    CALL(IN(RUN),      RANKS_EXITED,   on_world_event),
    CALL(IN(RUN),      WORLD_END,      on_world_event),

    CALL(IN(RUN),      SIGNAL,         on_signal),
    CALL(ALWAYS,       SYNC,           on_sync),
    CALL(ALWAYS,       SYNC_TIMER,     on_sync_timer),
    CALL(ALWAYS,       STOP,           on_stop),
    CALL(ALWAYS,       CUT_OFF,        on_cut_off),
};
/* clang-format on */

/* These are the events that change the state. */
static const char *const event_names[AGENT_EVENT_COUNT] = {
    [AGENT_ON_ALLOCATION] = "ALLOCATION",
    [AGENT_ON_STOP_NORMAL] = "STOP_NORMAL",
    [AGENT_ON_STOP_KILL] = "STOP_KILL",
    [AGENT_ON_PIPES_CLOSED] = "PIPES_CLOSED",
    [AGENT_ON_DEADLINE] = "DEADLINE",
    [AGENT_ON_PROCESSES_GONE] = "PROCESSES_GONE",
    [AGENT_ON_OUTPUT_SENT] = "OUTPUT_SENT",
};

static void changed_cb(void *owner, int from, int to, int event)
{
    agent_logic_do(owner,
                   (struct agent_action){
                       .kind = AGENT_DO_TRACE,
                       .text = xasprintf("%s -> %s on %s", states[from].name,
                                         states[to].name, event_names[event])});
}

struct agent_logic *agent_logic_create(void)
{
    static const struct fsm_table table = {states, rules, COUNT_OF(rules),
                                           changed_cb};
    struct agent_logic *logic = xcalloc(1, sizeof(*logic));

    logic->fsm = (struct fsm){&table, AGENT_DISCOVER, logic};
    TAILQ_INIT(&logic->worlds);
    return logic;
}

void agent_logic_destroy(struct agent_logic *logic)
{
    struct agent_action action;

    if (!logic)
        return;
    while (agent_logic_next_action(logic, &action)) {
        free(action.text);
        free(action.fault);
    }
    world_logics_destroy(logic);
    free(logic);
}

enum agent_state agent_logic_state(const struct agent_logic *logic)
{
    return (enum agent_state)logic->fsm.state;
}

void agent_logic_post(struct agent_logic *logic,
                      const struct agent_event *event)
{
    fsm_post(&logic->fsm, (int)event->kind, event);
    if (logic->owes_sync_reply && logic->ending_count == 0) {
        logic->owes_sync_reply = false;
        logic_request(logic, AGENT_DO_REPLY_TO_SYNC, 0);
    }
}

void agent_logic_receive(struct agent_logic *logic, const struct job_msg *msg)
{
    static const enum agent_event_kind events[JOB_KIND_COUNT] = {
        [JOB_START] = AGENT_ON_START,
        [JOB_KILL] = AGENT_ON_KILL,
        [JOB_WORLD_END] = AGENT_ON_WORLD_END,
        [JOB_EARLY_EXIT] = AGENT_ON_EARLY_EXIT,
        [JOB_RANK_FAILED] = AGENT_ON_RANK_FAILED,
        [JOB_SIGNAL] = AGENT_ON_SIGNAL,
        [JOB_STOP] = AGENT_ON_STOP,
        [JOB_STOP_STEP] = AGENT_ON_STOP,
    };

    agent_logic_post(logic, &(struct agent_event){.kind = events[msg->kind],
                                                  .world = msg->world,
                                                  .msg = msg});
}

bool agent_logic_next_action(struct agent_logic *logic,
                             struct agent_action *action)
{
    return fsm_queue_pop(&logic->actions, action, sizeof(*action));
}
