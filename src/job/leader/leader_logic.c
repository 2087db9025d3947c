#include "job/leader/leader_logic_private.h"

#include <stdlib.h>

#include "base/exit_status.h"

/* The dying ranks' last output should come before the leader's message, but a
 * slow cleanup must not hold that message back for longer than this. */
static const double announce_seconds = 1;

void leader_logic_do(struct leader_logic *logic, struct leader_action action)
{
    fsm_queue_push(&logic->actions, &action, sizeof(action));
}

void leader_logic_broadcast(struct leader_logic *logic, struct job_msg msg)
{
    leader_logic_do(
        logic, (struct leader_action){.kind = LEADER_DO_BROADCAST, .msg = msg});
}

void leader_logic_start_timer(struct leader_logic *logic,
                              enum leader_timer timer, double seconds)
{
    leader_logic_do(logic, (struct leader_action){.kind = LEADER_DO_START_TIMER,
                                                  .timer = timer,
                                                  .seconds = seconds});
}

static int logic_request(struct leader_logic *logic,
                         enum leader_action_kind kind)
{
    leader_logic_do(logic, (struct leader_action){.kind = kind});
    return LEADER_ON_NOTHING;
}

static int on_reply(void *owner, const void *data)
{
    const struct leader_logic *logic = owner;
    const struct leader_event *event = data;

    return pending_remove(logic->pending, event->slot) ? LEADER_ON_ALL_REPLIED
                                                       : LEADER_ON_NOTHING;
}

/* A job that cannot run says so at once, but still waits a little for the other
 * slots, so that they get its status. */
static int on_join(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;

    if (event->fault->kind != FAULT_NONE) {
        leader_logic_fail(logic, event->fault);
        leader_logic_announce(logic);
        logic_request(logic, LEADER_DO_SHORTEN_JOIN);
    }
    if (!pending_remove(logic->pending, event->slot))
        return LEADER_ON_NOTHING;
    return logic->trigger.kind == FAULT_NONE ? LEADER_ON_ALL_REPLIED
                                             : LEADER_ON_FAILED;
}

static int enter_addresses(void *owner, const void *data)
{
    return logic_request(owner, LEADER_DO_DISCOVER);
}

static int enter_discover(void *owner, const void *data)
{
    return logic_request(owner, LEADER_DO_TEST_NETWORK);
}

static int enter_stage_in(void *owner, const void *data)
{
    return logic_request(owner, LEADER_DO_STAGE_IN);
}

static int on_staged_in(void *owner, const void *data)
{
    const struct fault *fault = ((const struct leader_event *)data)->fault;

    return fault->kind == FAULT_NONE ? LEADER_ON_TRANSFERRED
                                     : leader_logic_fail(owner, fault);
}

static int enter_prepare(void *owner, const void *data)
{
    return logic_request(owner, LEADER_DO_PLAN_MAIN_WORLD);
}

/* The last world may have ended while a failure was being diagnosed. */
static int enter_run(void *owner, const void *data)
{
    const struct leader_logic *logic = owner;

    return logic->running_count == 0 ? LEADER_ON_FINISHED : LEADER_ON_NOTHING;
}

static int on_early_fault(void *owner, const void *data)
{
    return leader_logic_fail(owner, ((const struct leader_event *)data)->fault);
}

static int on_late_fault(void *owner, const void *data)
{
    leader_logic_record(owner, ((const struct leader_event *)data)->fault);
    return LEADER_ON_NOTHING;
}

static int on_signal(void *owner, const void *data)
{
    struct job_msg msg = *((const struct leader_event *)data)->msg;

    msg.kind = JOB_SIGNAL;
    leader_logic_broadcast(owner, msg);
    return LEADER_ON_NOTHING;
}

static bool event_is_eviction(const struct leader_event *event)
{
    return event->fault->kind == FAULT_EVICTION;
}

static void logic_note_termination(struct leader_logic *logic,
                                   const struct leader_event *event)
{
    job_history_add(
        &logic->history,
        &(struct job_event){.kind = JOB_EVENT_TERMINATED,
                            .is_slot_0 = !event_is_eviction(event)});
    leader_logic_start_timer(logic, LEADER_TIMER_GRACE, logic->config.grace);
    logic->is_terminated = true;
    /* A gang can wait for slot 0 too, as long as no rank has ever run. */
    logic->is_ended_on_purpose |=
        event->slot == 0 && (!event_is_eviction(event) || logic->has_started ||
                             logic->config.restart > 0);
}

static int on_termination_before_start(void *owner, const void *data)
{
    const struct leader_event *event = data;

    logic_note_termination(owner, event);
    return leader_logic_fail(owner, event->fault);
}

/* Unless a slot was evicted, the ranks' own status will be the job's. */
static int on_termination(void *owner, const void *data)
{
    const struct leader_event *event = data;

    if (event_is_eviction(event))
        leader_logic_record(owner, event->fault);
    logic_note_termination(owner, event);
    if (event->is_new)
        on_signal(owner, data);
    return LEADER_ON_SIGNALLED;
}

/* Slot 0's copy of a signal shows that the other slots were not evicted, and so
 * it must explain a job that they have stopped before it started.  Slot
 * 0's own eviction loses the job's files even now. */
static int on_late_termination(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;

    if (event->slot == 0 && (event_is_eviction(event) ||
                             (logic->is_terminated && !logic->has_started)))
        leader_logic_record(logic, event->fault);
    logic_note_termination(logic, event);
    logic->is_stage_out_limited |=
        event->slot == 0 && logic->fsm.state == LEADER_STAGE_OUT;
    return LEADER_ON_NOTHING;
}

static void logic_note_loss(struct leader_logic *logic,
                            const struct leader_event *event)
{
    for (int slot = 0; slot < logic->config.slot_count; slot++)
        logic->is_lost[slot] |= event->is_lost[slot];
    job_history_note_loss(&logic->history, event->is_lost, event->fault);
}

static int on_slot_lost(void *owner, const void *data)
{
    const struct leader_event *event = data;

    logic_note_loss(owner, event);
    return leader_logic_fail(owner, event->fault);
}

/* A slot that has already cleaned up has delivered all of its output. */
static int on_slot_lost_in_stop(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct leader_event *event = data;

    logic_note_loss(logic, event);
    for (int slot = 0; slot < logic->config.slot_count; slot++) {
        if (!event->is_lost[slot] || !logic->pending->is_awaited[slot])
            continue;
        leader_logic_record(logic, event->fault);
        if (pending_remove(logic->pending, slot))
            return LEADER_ON_ALL_REPLIED;
    }
    return LEADER_ON_NOTHING;
}

/* The loss is no failure by now, but it may explain a SIGKILL, and a restart
 * may need the slot. */
static int on_late_slot_lost(void *owner, const void *data)
{
    logic_note_loss(owner, data);
    return LEADER_ON_NOTHING;
}

static void logic_note_deadline(struct leader_logic *logic,
                                const struct leader_event *event)
{
    logic->is_ended_on_purpose |= event->fault->error.status == STATUS_TIMEOUT;
}

static int on_deadline(void *owner, const void *data)
{
    struct leader_logic *logic = owner;

    logic_note_deadline(logic, data);
    logic->stop_mode = STOP_KILL_NO_WAIT;
    return leader_logic_fail(logic, ((const struct leader_event *)data)->fault);
}

/* The ranks have ended, but a reader of their output may have stalled. */
static int on_late_deadline(void *owner, const void *data)
{
    logic_note_deadline(owner, data);
    leader_logic_broadcast(
        owner, (struct job_msg){.kind = JOB_STOP, .mode = STOP_KILL_NO_WAIT});
    return LEADER_ON_NOTHING;
}

static int enter_stop(void *owner, const void *data)
{
    struct leader_logic *logic = owner;

    if (logic->stop_mode == STOP_NORMAL &&
        (logic->running_count > 0 || !logic->has_started))
        logic->stop_mode = STOP_KILL;
    /* After a signal the slots are not synced, so a rank that the signal has
     * killed may be reported after its victim has stopped the job. */
    if (!logic->is_terminated)
        job_history_add(&logic->history,
                        &(struct job_event){.kind = JOB_EVENT_STOPPED});
    leader_logic_broadcast(
        logic,
        (struct job_msg){.kind = JOB_STOP, .mode = (int)logic->stop_mode});
    leader_logic_start_timer(logic, LEADER_TIMER_ANNOUNCE, announce_seconds);
    return LEADER_ON_NOTHING;
}

/* Any other result may yet give way to files that are missing, and so may a
 * restart.  A SIGKILL may yet give way to the loss of its slot. */
static int on_announce_timer(void *owner, const void *data)
{
    struct leader_logic *logic = owner;
    const struct fault result = leader_logic_result(logic);

    if (job_history_is_failure(&logic->history, &result) &&
        result.killed_slot == 0 && leader_logic_sequel(logic) == SEQUEL_NONE)
        leader_logic_announce(logic);
    return LEADER_ON_NOTHING;
}

/* The launchers have outlived their killed ranks, so those kills stand. */
static int on_kill_timer(void *owner, const void *data)
{
    struct leader_logic *logic = owner;

    logic->step_killed_slot = 0;
    job_history_confirm_kills(&logic->history);
    return LEADER_ON_NOTHING;
}

static int on_late_kill_timer(void *owner, const void *data)
{
    on_kill_timer(owner, data);
    return on_announce_timer(owner, data);
}

static int enter_stage_out(void *owner, const void *data)
{
    struct leader_logic *logic = owner;

    if (!logic->has_started)
        return LEADER_ON_TRANSFERRED;
    leader_logic_do(
        logic, (struct leader_action){.kind = LEADER_DO_STAGE_OUT,
                                      .sequel = leader_logic_sequel(logic)});
    return LEADER_ON_NOTHING;
}

/* The files are what the job was run for, so neither --timeout nor the signal
 * that ended the ranks cuts their transfer short.  Only a new signal does. */
static int on_deadline_in_stage_out(void *owner, const void *data)
{
    const struct leader_logic *logic = owner;
    struct fault fault = {
        .kind = FAULT_INCOMPLETE,
        .error = ((const struct leader_event *)data)->fault->error};

    on_late_deadline(owner, data);
    if (!logic->is_stage_out_limited || fault.error.status == STATUS_TIMEOUT)
        return LEADER_ON_NOTHING;
    error_reword(&fault.error,
                 "the %s was terminated before all of the "
                 "slots' files had reached slot 0",
                 leader_logic_noun(logic));
    return on_staged_out(owner, &(struct leader_event){.fault = &fault});
}

static int enter_flush(void *owner, const void *data)
{
    return logic_request(owner, LEADER_DO_AWAIT_OUTPUT);
}

static int enter_report(void *owner, const void *data)
{
    leader_logic_announce(owner);
    leader_logic_log_incomplete(owner);
    return logic_request(owner, LEADER_DO_AWAIT_OUTPUT);
}

/* The last writes may themselves have failed. */
static int on_report_written(void *owner, const void *data)
{
    return leader_logic_announce(owner)
               ? logic_request(owner, LEADER_DO_AWAIT_OUTPUT)
               : LEADER_ON_REPORTED;
}

static int enter_exit(void *owner, const void *data)
{
    leader_logic_broadcast(
        owner,
        (struct job_msg){.kind = JOB_EXIT,
                         .status = leader_logic_result(owner).error.status,
                         .sequel = (int)leader_logic_sequel(owner)});
    return LEADER_ON_NOTHING;
}

static const struct fsm_state states[LEADER_STATE_COUNT] = {
    [LEADER_JOIN] = {"JOIN", NULL},
    [LEADER_ADDRESSES] = {"ADDRESSES", enter_addresses},
    [LEADER_DISCOVER] = {"DISCOVER", enter_discover},
    [LEADER_STAGE_IN] = {"STAGE_IN", enter_stage_in},
    [LEADER_PREPARE] = {"PREPARE", enter_prepare},
    [LEADER_RUN] = {"RUN", enter_run},
    [LEADER_DIAGNOSE] = {"DIAGNOSE", enter_diagnose},
    [LEADER_TERMINATE] = {"TERMINATE", enter_run},
    [LEADER_STOP] = {"STOP", enter_stop},
    [LEADER_STAGE_OUT] = {"STAGE_OUT", enter_stage_out},
    [LEADER_FLUSH] = {"FLUSH", enter_flush},
    [LEADER_REPORT] = {"REPORT", enter_report},
    [LEADER_EXIT] = {"EXIT", enter_exit},
};

/* clang-format off */
#define IN(state) FSM_IN(LEADER_##state)
#define STARTING \
    (IN(JOIN) | IN(ADDRESSES) | IN(DISCOVER) | IN(STAGE_IN) | IN(PREPARE))
#define SPAWNING (IN(RUN) | IN(DIAGNOSE))
#define PLANNING (IN(PREPARE) | SPAWNING)
#define RUNNING (SPAWNING | IN(TERMINATE))
#define ENDING (IN(STOP) | IN(STAGE_OUT) | IN(FLUSH) | IN(REPORT))
#define CALL(states, event, handler) {(states), LEADER_ON_##event, 0, (handler)}
#define MOVE(states, event, to) {(states), LEADER_ON_##event, LEADER_##to, NULL}

static const struct fsm_rule rules[] = {
    MOVE(IN(JOIN),      ALL_REPLIED,    ADDRESSES),
    MOVE(IN(JOIN),      ADMITTED,       STAGE_IN),
    MOVE(IN(ADDRESSES), ALL_REPLIED,    DISCOVER),
    MOVE(IN(ADDRESSES), NET_UNTESTED,   DISCOVER),
    MOVE(IN(DISCOVER),  ALL_REPLIED,    STAGE_IN),
    MOVE(IN(STAGE_IN),  TRANSFERRED,    PREPARE),
    MOVE(IN(PREPARE),   STARTED,        RUN),
    MOVE(IN(RUN),       RANK_FAILED,    DIAGNOSE),
    MOVE(IN(DIAGNOSE),  RESUMED,        RUN),
    MOVE(SPAWNING,      SIGNALLED,      TERMINATE),
    /* Before all slots have joined, none has anything to stop. */
    MOVE(IN(JOIN),      FAILED,         FLUSH),
    MOVE(STARTING | RUNNING, FAILED,    STOP),
    MOVE(IN(PREPARE) | IN(RUN) | IN(TERMINATE), FINISHED, STOP),
    MOVE(IN(STOP),      ALL_REPLIED,    STAGE_OUT),
    MOVE(IN(STAGE_OUT), TRANSFERRED,    FLUSH),
    MOVE(IN(FLUSH),     OUTPUT_WRITTEN, REPORT),
    MOVE(IN(REPORT),    REPORTED,       EXIT),

    CALL(IN(JOIN),      JOIN,           on_join),
    CALL(IN(ADDRESSES), ADDRESSES,      on_reply),
    CALL(IN(DISCOVER),  RESOURCES,      on_reply),
    CALL(IN(STOP),      CLEANED_UP,     on_reply),
    CALL(IN(STAGE_IN),  STAGED,         on_staged_in),
    CALL(IN(STAGE_OUT), STAGED,         on_staged_out),

    CALL(PLANNING,      WORLD_PLANNED,  on_world_planned),
    CALL(PLANNING,      READY,          on_world_ready),
    CALL(PLANNING,      WORLD_CHECKED,  on_world_checked),
    CALL(PLANNING,      WORLD_FAILED,   on_world_failed),
    CALL(RUNNING,       CONNECTED,      on_world_connected),
    CALL(SPAWNING,      BLOCKED,        on_world_blocked),
    CALL(RUNNING,       RANKS_EXITED,   on_ranks_exited),

    CALL(STARTING,      FAULT,          on_early_fault),
    CALL(SPAWNING,      FAULT,          on_fault),
    CALL(IN(TERMINATE), FAULT,          on_fault_after_signal),
    CALL(ENDING,        FAULT,          on_late_fault),
    CALL(IN(DIAGNOSE),  SYNCED,         on_synced),
    CALL(IN(DIAGNOSE),  SETTLE_TIMER,   on_settle_timer),
    CALL(SPAWNING,      PROBE_TIMER,    on_probe_timer),
    CALL(SPAWNING,      PROBED,         on_probed),

    CALL(RUNNING,       SIGNAL,         on_signal),
    CALL(STARTING,      TERMINATION,    on_termination_before_start),
    CALL(RUNNING,       TERMINATION,    on_termination),
    CALL(ENDING,        TERMINATION,    on_late_termination),
    CALL(STARTING | RUNNING, SLOT_LOST, on_slot_lost),
    CALL(IN(STOP),      SLOT_LOST,      on_slot_lost_in_stop),
    CALL(ENDING,        SLOT_LOST,      on_late_slot_lost),
    CALL(STARTING | RUNNING, DEADLINE,  on_deadline),
    CALL(IN(STAGE_OUT), DEADLINE,       on_deadline_in_stage_out),
    CALL(ENDING,        DEADLINE,       on_late_deadline),

    CALL(ENDING,        ANNOUNCE_TIMER, on_announce_timer),
    CALL(RUNNING,       KILL_TIMER,     on_kill_timer),
    CALL(ENDING,        KILL_TIMER,     on_late_kill_timer),
    CALL(IN(REPORT),    OUTPUT_WRITTEN, on_report_written),
};
/* clang-format on */

/* These are the events that change the state. */
static const char *const event_names[LEADER_EVENT_COUNT] = {
    [LEADER_ON_ADMITTED] = "ADMITTED",
    [LEADER_ON_ALL_REPLIED] = "ALL_REPLIED",
    [LEADER_ON_NET_UNTESTED] = "NET_UNTESTED",
    [LEADER_ON_TRANSFERRED] = "TRANSFERRED",
    [LEADER_ON_STARTED] = "STARTED",
    [LEADER_ON_RANK_FAILED] = "RANK_FAILED",
    [LEADER_ON_RESUMED] = "RESUMED",
    [LEADER_ON_SIGNALLED] = "SIGNALLED",
    [LEADER_ON_FAILED] = "FAILED",
    [LEADER_ON_FINISHED] = "FINISHED",
    [LEADER_ON_OUTPUT_WRITTEN] = "OUTPUT_WRITTEN",
    [LEADER_ON_REPORTED] = "REPORTED",
};

static void changed_cb(void *owner, int from, int to, int event)
{
    struct leader_logic *logic = owner;

    pending_reset(logic->pending, logic->is_lost);
    leader_logic_do(
        logic, (struct leader_action){
                   .kind = LEADER_DO_CHANGE_STATE,
                   .from = (enum leader_state)from,
                   .to = (enum leader_state)to,
                   .text = xasprintf("%s -> %s on %s", states[from].name,
                                     states[to].name, event_names[event])});
}

struct leader_logic *
leader_logic_create(const struct leader_logic_config *config)
{
    static const struct fsm_table table = {states, rules, COUNT_OF(rules),
                                           changed_cb};
    struct leader_logic *logic = xcalloc(1, sizeof(*logic));

    logic->config = *config;
    logic->history.checkpoint_status = config->checkpoint_status;
    logic->fsm = (struct fsm){&table, LEADER_JOIN, logic};
    logic->pending = pending_create(config->slot_count);
    logic->is_lost = xcalloc((size_t)config->slot_count, sizeof(bool));
    pending_reset(logic->pending, NULL);
    TAILQ_INIT(&logic->worlds);
    return logic;
}

void leader_logic_destroy(struct leader_logic *logic)
{
    struct leader_action action;
    struct failed_rank failed;

    if (!logic)
        return;
    while (leader_logic_next_action(logic, &action))
        free(action.text);
    while (fsm_queue_pop(&logic->failed_ranks, &failed, sizeof(failed)))
        free(failed.text);
    while (!TAILQ_EMPTY(&logic->worlds))
        world_status_destroy(logic, TAILQ_FIRST(&logic->worlds));
    job_history_release(&logic->history);
    pending_destroy(logic->pending);
    free(logic->is_lost);
    free(logic);
}

void leader_logic_post(struct leader_logic *logic,
                       const struct leader_event *event)
{
    fsm_post(&logic->fsm, (int)event->kind, event);
}

void leader_logic_receive(struct leader_logic *logic, int slot,
                          const struct job_msg *msg)
{
    static const enum leader_event_kind events[JOB_KIND_COUNT] = {
        [JOB_CONNECTED] = LEADER_ON_CONNECTED,
        [JOB_BLOCKED] = LEADER_ON_BLOCKED,
        [JOB_RANKS_EXITED] = LEADER_ON_RANKS_EXITED,
        [JOB_CLEANED_UP] = LEADER_ON_CLEANED_UP,
    };

    leader_logic_post(logic, &(struct leader_event){.kind = events[msg->kind],
                                                    .slot = slot,
                                                    .world = msg->world});
}

bool leader_logic_next_action(struct leader_logic *logic,
                              struct leader_action *action)
{
    return fsm_queue_pop(&logic->actions, action, sizeof(*action));
}

enum leader_state leader_logic_state(const struct leader_logic *logic)
{
    return (enum leader_state)logic->fsm.state;
}
