#include "job/leader/script_step.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "io/sink.h"
#include "job/leader/leader_private.h"

/* A client's copy of the job's signal is a duplicate, as another slot's is. */
enum { SOURCE_CLIENT, SOURCE_JOB, SOURCE_COUNT };

struct script_step {
    struct script_step_config config;
    struct leader *leader;
    struct step *step;
    int rank_count;
    int stdin_slot;
    struct sink *sink; /* NULL until there is output, since it needs threads */
    struct signal_filter *signal_filter;
    struct timer *end;
    bool drops_output;
};

static void credit_send(struct mesh *mesh, int step, int64_t stream,
                        size_t bytes)
{
    mesh_send(mesh, stream_id_from_number(stream).slot,
              protocol_pack_stream(
                  JOB_CREDIT, &(struct stream_msg){step, stream, NULL, bytes}));
}

void script_step_drop_output(struct mesh *mesh, const struct stream_msg *msg)
{
    if (msg->length > 0)
        credit_send(mesh, msg->step, msg->stream, msg->length);
}

static void credit_cb(int64_t stream, size_t bytes, void *arg)
{
    const struct script_step *script_step = arg;

    credit_send(script_step->leader->mesh, script_step->config.number, stream,
                bytes);
}

/* Like any other program, a step prints nothing for a closed pipe. */
static void write_failed_cb(const char *name, int errnum, void *arg)
{
    const struct script_step *script_step = arg;
    struct fault fault = {.kind = FAULT_LAUNCHER,
                          .error.status = STATUS_SIGNALLED + SIGPIPE};

    errno = errnum;
    if (errnum != EPIPE)
        error_set_errno(&fault.error, "cannot write to the step's %s", name);
    step_post_fault(script_step->step, LEADER_ON_FAULT, &fault);
}

static void idle_cb(void *arg)
{
    const struct script_step *script_step = arg;

    step_note_progress(script_step->step);
    if (script_step->step->is_frozen)
        leader_note_progress(script_step->leader);
}

/* Return the sink, or NULL if the output is to be dropped. */
static struct sink *script_step_sink(struct script_step *script_step)
{
    static const struct sink_ops ops = {credit_cb, write_failed_cb, idle_cb};
    const struct script_step_config *config = &script_step->config;
    struct fault fault = {.kind = FAULT_LAUNCHER};

    if (script_step->drops_output || script_step->sink)
        return script_step->drops_output ? NULL : script_step->sink;
    script_step->sink =
        sink_create(script_step->leader->loop,
                    &(struct sink_config){script_step->rank_count,
                                          config->request->label,
                                          {config->fds[0], config->fds[1]},
                                          script_step->leader->output_tail,
                                          NULL},
                    &ops, script_step, &fault.error);
    script_step->drops_output = !script_step->sink;
    if (!script_step->sink) {
        log_error(&fault.error);
        step_post_fault(script_step->step, LEADER_ON_FAULT, &fault);
    } else if (script_step->step->is_frozen) {
        sink_set_deadline(script_step->sink);
    }
    return script_step->sink;
}

void script_step_put_output(struct script_step *script_step,
                            const struct stream_msg *msg)
{
    struct sink *sink = script_step_sink(script_step);

    if (sink)
        sink_put(sink, msg->stream, msg->data, msg->length);
    else
        script_step_drop_output(script_step->leader->mesh, msg);
}

static void log_msg_cb(const char *text, void *script_step)
{
    struct sink *sink = script_step_sink(script_step);

    if (sink)
        sink_log_msg(sink, text);
}

static void print_cb(const char *text, void *script_step)
{
    struct sink *sink = script_step_sink(script_step);

    if (sink)
        sink_print(sink, text);
}

static void flush_cb(void *arg)
{
    const struct script_step *script_step = arg;

    if (script_step->sink)
        sink_end_all(script_step->sink);
}

bool script_step_is_written(const struct script_step *script_step)
{
    return !script_step->sink || sink_is_idle(script_step->sink);
}

static bool is_written_cb(void *script_step)
{
    return script_step_is_written(script_step);
}

void script_step_put_input(const struct script_step *script_step,
                           const char *data, size_t length)
{
    mesh_send(script_step->leader->mesh, script_step->stdin_slot,
              protocol_pack_stream(
                  JOB_INPUT, &(struct stream_msg){script_step->config.number, 0,
                                                  data, length}));
}

static void staged_cb(const struct stage_result *result, void *arg)
{
    struct script_step *script_step = arg;
    struct step *step = script_step->step;

    for (size_t i = 0; i < result->notices.count; i++)
        log_msg_cb(result->notices.items[i], script_step);
    script_step->leader->has_file_notices |=
        result->notices.count > 0 || result->error.status;
    step_note_staged(step,
                     leader_logic_state(step->logic) == LEADER_STAGE_IN
                         ? FAULT_LAUNCHER
                         : FAULT_INCOMPLETE,
                     &result->error);
    step_act(step);
}

static void script_step_stage(struct script_step *script_step, bool is_before)
{
    struct file_sync *sync = script_step->leader->file_sync;
    const bool *slots = script_step->step->is_used;

    if (script_step->config.request->dry_run ||
        !(is_before
              ? file_sync_before_step(sync, slots, staged_cb, script_step)
              : file_sync_after_step(sync, slots, staged_cb, script_step)))
        step_note_staged(script_step->step, FAULT_NONE, &(struct error){0});
}

/* A dry run involves no slot. */
static void script_step_send_world(const struct script_step *script_step)
{
    struct step *step = script_step->step;

    step_note(step, (struct leader_event){.kind = LEADER_ON_WORLD_PLANNED,
                                          .world = step->number});
    if (!script_step->config.request->dry_run) {
        planner_send(script_step->leader->planner, step->number);
        return;
    }
    step_report_plan(step);
    step_note(step, (struct leader_event){.kind = LEADER_ON_WORLD_CHECKED,
                                          .world = step->number});
}

static void script_step_broadcast(const struct script_step *script_step,
                                  struct job_msg msg)
{
    msg.step = script_step->config.number;
    if (msg.kind == JOB_STOP && msg.mode == STOP_KILL_NO_WAIT &&
        script_step->sink)
        sink_set_deadline(script_step->sink);
    if (msg.kind == JOB_EXIT)
        timer_start(script_step->end, 0);
    if (msg.kind == JOB_STOP || msg.kind == JOB_EXIT)
        msg.kind = msg.kind == JOB_STOP ? JOB_STOP_STEP : JOB_STEP_END;
    mesh_send(script_step->leader->mesh, MESSAGE_TO_ALL, protocol_pack(&msg));
}

static void perform_cb(const struct leader_action *action, void *arg)
{
    struct script_step *script_step = arg;

    switch (action->kind) {
    case LEADER_DO_CHANGE_STATE:
        file_sync_forget(script_step->leader->file_sync, script_step);
        break;
    case LEADER_DO_BROADCAST:
        script_step_broadcast(script_step, action->msg);
        break;
    case LEADER_DO_STAGE_IN:
    case LEADER_DO_STAGE_OUT:
        script_step_stage(script_step, action->kind == LEADER_DO_STAGE_IN);
        break;
    case LEADER_DO_PLAN_MAIN_WORLD:
        script_step_send_world(script_step);
        break;
    default:
        break;
    }
}

static void end_cb(void *arg)
{
    const struct script_step *script_step = arg;
    const struct fault result = leader_logic_result(script_step->step->logic);

    leader_logic_note_step_result(script_step->leader->job->logic, &result);
    step_act(script_step->leader->job);
    script_step->config.ended(result.error.status, script_step->config.arg);
}

void script_step_signal(struct script_step *script_step, int signo,
                        bool is_from_client)
{
    bool is_new = signal_filter_is_new(
        script_step->signal_filter, is_from_client ? SOURCE_CLIENT : SOURCE_JOB,
        signo, timer_now());

    step_on_signal(script_step->step, 0, &(struct job_msg){.signo = signo},
                   is_new && is_from_client);
}

/* Only a deadline ends a step whose ranks have been given time to exit. */
void script_step_abandon(struct script_step *script_step)
{
    const struct fault fault = {.kind = FAULT_LAUNCHER,
                                .error.status = STATUS_SIGNALLED + SIGKILL};
    struct step *step = script_step->step;

    script_step->drops_output = true;
    if (script_step->sink)
        sink_give_up(script_step->sink);
    step_post_fault(step,
                    leader_logic_state(step->logic) == LEADER_TERMINATE
                        ? LEADER_ON_DEADLINE
                        : LEADER_ON_FAULT,
                    &fault);
}

void script_step_freeze(struct script_step *script_step)
{
    step_freeze(script_step->step);
    file_sync_forget(script_step->leader->file_sync, script_step);
    if (script_step->sink)
        sink_set_deadline(script_step->sink);
}

struct script_step *script_step_create(const struct script_step_config *config)
{
    struct leader *leader = config->leader;
    const struct step_request *request = config->request;
    const struct plan *plan =
        planner_find(leader->planner, config->number)->plan;
    struct script_step *script_step = xcalloc(1, sizeof(*script_step));

    *script_step = (struct script_step){
        .config = *config,
        .leader = leader,
        .step = step_create(&(struct step_config){
            leader,
            config->number,
            {.job.dry_run = request->dry_run,
             .world = request->options,
             .report = request->report,
             .json = request->json,
             .grace = request->grace,
             .timeout = request->timeout},
            {log_msg_cb, print_cb, flush_cb, is_written_cb, script_step},
            perform_cb,
            script_step}),
        .rank_count = plan->rank_count,
        .stdin_slot = request->stdin_rank == NO_STDIN
                          ? 0
                          : plan->ranks[request->stdin_rank].slot,
        .signal_filter = signal_filter_create(SOURCE_COUNT),
        .end = timer_create_oneshot(leader->loop, end_cb, script_step),
    };
    step_use_world(script_step->step, config->number);
    step_post(script_step->step,
              (struct leader_event){.kind = LEADER_ON_ADMITTED});
    return script_step;
}

void script_step_destroy(struct script_step *script_step)
{
    if (!script_step)
        return;
    file_sync_forget(script_step->leader->file_sync, script_step);
    sink_destroy(script_step->sink);
    step_destroy(script_step->step);
    signal_filter_destroy(script_step->signal_filter);
    timer_destroy(script_step->end);
    free(script_step);
}
