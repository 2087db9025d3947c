#include "job/agent/slot_step.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/timer.h"
#include "job/agent/supervisor.h"
#include "job/agent/transfer_check.h"
#include "job/agent/usage_monitor.h"

struct slot_step {
    const struct agent_context *context;
    int number;
    struct agent_logic *logic;
    bool is_acting;        /* step_act() is on the stack */
    struct rpc_id sync_id; /* of the last RPC_FAULT_SYNC */
    struct timer *deadline;
    struct timer *sync_timer;
};

static void job_clean_up(const struct agent_context *context)
{
    bool is_shared =
        context->supervisor && supervisor_close(context->supervisor);

    usage_monitor_finish(context->usage_monitor);
    discovery_close(context->discovery);
    /* Other slots' ranks may still use our session directory, and with --slots
     * the files in it have yet to be gathered.  It is then removed at exit. */
    if (!is_shared && !context->session_dir->has_work_directory)
        session_dir_remove(context->session_dir);
}

static void step_trace(const struct slot_step *step, const char *text)
{
    const struct agent_context *context = step->context;

    if (!context->job->options.trace && !context->config->job.trace)
        return;
    if (step->number == 0)
        log_msg("slot %d: agent: %s", context->slot->index, text);
    else
        log_msg("slot %d: step %d: %s", context->slot->index, step->number,
                text);
}

static void step_send(const struct slot_step *step, struct job_msg msg)
{
    msg.step = step->number;
    protocol_send_to_leader(step->context->mesh, &msg);
}

/* Every slot of a job that succeeds reports an absence, which can therefore
 * travel with its RANKS_EXITED. */
static void step_send_fault(const struct slot_step *step,
                            const struct fault *fault)
{
    struct mesh *mesh = step->context->mesh;

    if (fault->kind == FAULT_ABSENT)
        mesh_reply(mesh, MESH_NO_ROUND, protocol_pack_fault(fault));
    else
        mesh_send(mesh, 0, protocol_pack_fault(fault));
}

static void step_perform(struct slot_step *step,
                         const struct agent_action *action)
{
    const struct agent_context *context = step->context;
    bool is_job = step->number == 0;

    switch (action->kind) {
    case AGENT_DO_TRACE:
        step_trace(step, action->text);
        context->progressed(context->arg);
        break;
    case AGENT_DO_SEND:
        step_send(step, action->msg);
        break;
    case AGENT_DO_SEND_FAULT:
        step_send_fault(step, action->fault);
        break;
    case AGENT_DO_REPLY_TO_SYNC:
        rpc_reply(context->rpc, step->sync_id, 0, NULL);
        break;
    case AGENT_DO_SIGNAL_RANKS:
        supervisor_signal(context->supervisor, &action->msg);
        break;
    case AGENT_DO_LIMIT_OUTPUT:
        if (is_job && context->output)
            output_set_deadline(context->output);
        break;
    case AGENT_DO_CLEAN_UP:
        if (is_job)
            job_clean_up(context);
        if (context->output)
            output_finish(context->output, step->number);
        break;
    case AGENT_DO_CHECK_TRANSFER:
        if (is_job)
            transfer_check(context);
        break;
    case AGENT_DO_START_DEADLINE:
        timer_start(step->deadline, action->seconds);
        break;
    case AGENT_DO_START_SYNC_TIMER:
        timer_start(step->sync_timer, action->seconds);
        break;
    default:
        supervisor_act_on_world(context->supervisor, action);
        break;
    }
}

/* An action may post an event, whose actions then join the end of the queue. */
static void step_act(struct slot_step *step)
{
    struct agent_action action;

    if (step->is_acting)
        return;
    step->is_acting = true;
    while (agent_logic_next_action(step->logic, &action)) {
        step_perform(step, &action);
        free(action.text);
        free(action.fault);
    }
    step->is_acting = false;
}

void slot_step_post(struct slot_step *step, const struct agent_event *event)
{
    agent_logic_post(step->logic, event);
    step_act(step);
}

void slot_step_receive(struct slot_step *step, const struct job_msg *msg)
{
    agent_logic_receive(step->logic, msg);
    step_act(step);
}

static void step_post_kind(struct slot_step *step, enum agent_event_kind kind)
{
    slot_step_post(step, &(struct agent_event){.kind = kind});
}

/* Slot 0 writes the other slots' output, and that of the script's steps, so the
 * leader waits for that. */
static bool step_has_sent_output(const struct slot_step *step)
{
    const struct output *output = step->context->output;

    return !output || (output_is_drained(output, step->number) &&
                       (step->context->slot->index == 0 || step->number != 0 ||
                        output_is_written(output)));
}

void slot_step_poll(struct slot_step *step)
{
    const struct agent_context *context = step->context;

    switch (slot_step_state(step)) {
    case AGENT_WAIT_EOF:
        if (!context->output ||
            output_is_drained(context->output, step->number))
            step_post_kind(step, AGENT_ON_PIPES_CLOSED);
        break;
    case AGENT_KILL:
        if (!context->supervisor ||
            !supervisor_kill(context->supervisor, step->number))
            step_post_kind(step, AGENT_ON_PROCESSES_GONE);
        break;
    case AGENT_DRAIN:
        if (step_has_sent_output(step))
            step_post_kind(step, AGENT_ON_OUTPUT_SENT);
        break;
    default:
        break;
    }
}

void slot_step_sync(struct slot_step *step, struct rpc_id id)
{
    step->sync_id = id;
    if (step->context->supervisor)
        supervisor_find_faults(step->context->supervisor, step->number);
    step_post_kind(step, AGENT_ON_SYNC);
}

static void deadline_cb(void *step)
{
    step_post_kind(step, AGENT_ON_DEADLINE);
}

static void sync_timer_cb(void *step)
{
    step_post_kind(step, AGENT_ON_SYNC_TIMER);
}

struct slot_step *slot_step_create(const struct agent_context *context,
                                   int number)
{
    struct slot_step *step = xcalloc(1, sizeof(*step));

    *step = (struct slot_step){
        .context = context,
        .number = number,
        .logic = agent_logic_create(),
        .deadline = timer_create_oneshot(context->loop, deadline_cb, step),
        .sync_timer = timer_create_oneshot(context->loop, sync_timer_cb, step)};
    return step;
}

void slot_step_destroy(struct slot_step *step)
{
    agent_logic_destroy(step->logic);
    timer_destroy(step->deadline);
    timer_destroy(step->sync_timer);
    free(step);
}

int slot_step_number(const struct slot_step *step)
{
    return step->number;
}

enum agent_state slot_step_state(const struct slot_step *step)
{
    return agent_logic_state(step->logic);
}
