#include "job/agent/agent.h"

#include <stdlib.h>

#include "base/exit_status.h"
#include "base/job_limits.h"
#include "base/timer.h"
#include "job/agent/app_exec.h"
#include "job/agent/slot_intro.h"
#include "job/agent/slot_step.h"
#include "job/agent/supervisor.h"
#include "job/agent/usage_monitor.h"

enum { WORKER_EXIT_SECONDS = 1 };

struct agent {
    struct agent_context context;
    struct inventory inventory;
    struct job_spec job;
    struct strv loader_cache;
    struct slot_step *job_step;
    struct slot_step **steps; /* the script's */
    size_t step_count;
    struct message *bindings; /* kept until its WORLD arrives */
    struct output_tail *output_tail;
    struct timer *poll;
    bool has_started; /* a world has */
    agent_f progressed;
    void *arg;
};

static bool agent_is_running(const struct agent *agent)
{
    return slot_step_state(agent->job_step) == AGENT_RUN;
}

/* Once the job stops, it stops the script's steps with it. */
static struct slot_step *agent_find_step(const struct agent *agent, int number)
{
    for (size_t i = 0; i < agent->step_count && agent_is_running(agent); i++) {
        if (slot_step_number(agent->steps[i]) == number)
            return agent->steps[i];
    }
    return number == 0 ? agent->job_step : NULL;
}

static struct slot_step *agent_step_of(const struct agent *agent, int world)
{
    const struct supervisor *supervisor = agent->context.supervisor;

    return agent_find_step(
        agent, supervisor ? supervisor_step_of(supervisor, world) : 0);
}

static void agent_add_step(struct agent *agent, int number)
{
    struct slot_step *step = slot_step_create(&agent->context, number);

    agent->steps = xrealloc(agent->steps, agent->step_count + 1,
                            sizeof(struct slot_step *));
    agent->steps[agent->step_count++] = step;
    slot_step_post(step, &(struct agent_event){.kind = AGENT_ON_ALLOCATION});
}

static void agent_remove_step(struct agent *agent, struct slot_step *step)
{
    size_t index = 0;

    while (agent->steps[index] != step)
        index++;
    agent->steps[index] = agent->steps[--agent->step_count];
    supervisor_remove_step(agent->context.supervisor, slot_step_number(step));
    slot_step_destroy(step);
}

static void post_cb(const struct agent_event *event, void *agent)
{
    struct slot_step *step = agent_step_of(agent, event->world);

    if (step)
        slot_step_post(step, event);
}

static void poll_cb(void *arg)
{
    struct agent *agent = arg;

    if (agent_is_running(agent))
        supervisor_poll(agent->context.supervisor);
    for (size_t i = 0; i < agent->step_count && agent_is_running(agent); i++)
        slot_step_poll(agent->steps[i]);
    if (slot_step_state(agent->job_step) == AGENT_DONE)
        agent->progressed(agent->arg);
    else
        slot_step_poll(agent->job_step);
}

static void progressed_cb(void *agent)
{
    timer_ensure(((struct agent *)agent)->poll, 0);
}

static int fault_sync_cb(struct rpc_id id, struct reader *request, void *arg)
{
    const struct agent *agent = arg;
    struct slot_step *step =
        agent_find_step(agent, reader_int(request, 0, WORLDS_MAX - 1));

    if (!reader_finished(request))
        return -1;
    if (step)
        slot_step_sync(step, id);
    else
        rpc_reply(agent->context.rpc, id, 0, NULL);
    return 0;
}

static void agent_fail(const struct agent *agent, const struct error *error)
{
    const struct fault fault = fault_of_slot(agent->context.slot, error);

    mesh_send(agent->context.mesh, 0, protocol_pack_fault(&fault));
}

static int agent_on_allocation(struct agent *agent,
                               const struct message *message)
{
    const struct slot *slot = agent->context.slot;
    const struct job_options *options = &agent->job.options;
    struct error error;

    if (protocol_unpack_allocation(message, &agent->job) < 0)
        return -1;
    if (file_sync_configure(agent->context.file_sync, &options->sync,
                            options->peer_timeout_ms / 1000.0, &error) < 0)
        agent_fail(agent, &error);
    inventory_runs_set_details(&agent->job.runs, slot->index,
                               &agent->inventory);
    discovery_close(agent->context.discovery);
    if (slot->count > 1)
        watchdog_set_stop_timeout(agent->context.watchdog,
                                  agent->job.options.peer_timeout_ms / 1000.0);
    agent->context.poll_factor = job_spec_poll_factor(&agent->job, slot->index);
    if (agent->context.poll_factor > 1)
        watchdog_set_poll_factor(agent->context.watchdog,
                                 agent->context.poll_factor);
    agent->context.supervisor = supervisor_create(&agent->context);
    agent->context.usage_monitor = usage_monitor_create(&agent->context);
    slot_step_post(agent->job_step,
                   &(struct agent_event){.kind = AGENT_ON_ALLOCATION});
    return 0;
}

/* Return the world in MESSAGE, with the BINDINGS that came before it, or NULL
 * if either is malformed. */
static struct world_spec *agent_unpack_world(struct agent *agent,
                                             const struct message *message)
{
    int index = agent->context.slot->index;
    struct world_spec *spec = xcalloc(1, sizeof(*spec));
    int rc = protocol_unpack_world(message, agent->job.slot_count, spec);

    if (rc == 0)
        world_spec_complete(spec, &agent->job, &agent->context.config->apps,
                            index);
    if (rc == 0 && spec->plan->slots[index].island >= 0)
        rc = agent->bindings
                 ? protocol_unpack_bindings(agent->bindings, index, spec)
                 : -1;
    message_unref(agent->bindings);
    agent->bindings = NULL;
    if (rc < 0)
        world_spec_destroy(spec);
    return rc < 0 ? NULL : spec;
}

/* The first world's size sets the flow control of all output. */
static bool agent_open_output(struct agent *agent, int rank_count)
{
    struct agent_context *context = &agent->context;
    struct error error;

    if (!context->output)
        context->output = output_create(
            &(struct output_config){context->loop, context->mesh, context->rpc,
                                    context->job, rank_count, progressed_cb,
                                    agent, agent->output_tail},
            &error);
    if (!context->output)
        agent_fail(agent, &error);
    return context->output != NULL;
}

static int agent_on_world(struct agent *agent, const struct message *message)
{
    struct world_spec *spec = agent_unpack_world(agent, message);

    if (!spec)
        return -1;
    supervisor_add_world(agent->context.supervisor, spec);
    if (!agent_find_step(agent, spec->step))
        agent_add_step(agent, spec->step);
    if (agent_open_output(agent, spec->plan->rank_count))
        post_cb(
            &(struct agent_event){
                .kind = AGENT_ON_WORLD,
                .world = spec->number,
                .rank_count =
                    spec->plan->slots[agent->context.slot->index].rank_count,
                .keep_going = spec->options.keep_going},
            agent);
    return 0;
}

/* A step may be stopped before any of its worlds has been sent. */
static void agent_on_numbers(struct agent *agent, const struct job_msg *msg)
{
    bool is_for_step = msg->kind == JOB_SIGNAL || msg->kind == JOB_STOP ||
                       msg->kind == JOB_STOP_STEP || msg->kind == JOB_STEP_END;
    struct slot_step *step = is_for_step ? agent_find_step(agent, msg->step)
                                         : agent_step_of(agent, msg->world);

    agent->has_started |= msg->kind == JOB_START;
    if (step && step != agent->job_step && msg->kind == JOB_STEP_END)
        agent_remove_step(agent, step);
    else if (step)
        slot_step_receive(step, msg);
    else if (msg->kind == JOB_STOP_STEP)
        protocol_send_to_leader(
            agent->context.mesh,
            &(struct job_msg){.kind = JOB_CLEANED_UP, .step = msg->step});
}

/* A STOP is urgent, and so may have overtaken a bulk message, which is then
 * ignored. */
int agent_receive(struct agent *agent, struct message *message)
{
    bool is_discovering = slot_step_state(agent->job_step) == AGENT_DISCOVER;
    struct discovery *discovery = agent->context.discovery;
    struct job_msg msg;

    switch (message->kind) {
    case JOB_DISCOVER:
        return is_discovering ? discovery_start(discovery, message) : 0;
    case JOB_NET_TEST:
        return is_discovering ? discovery_test_network(discovery, message) : 0;
    case JOB_ALLOCATION:
        return is_discovering ? agent_on_allocation(agent, message) : 0;
    case JOB_BINDINGS:
        message_unref(agent->bindings);
        agent->bindings = message_ref(message);
        return 0;
    case JOB_WORLD:
        return agent_is_running(agent) ? agent_on_world(agent, message) : 0;
    case JOB_CREDIT:
    case JOB_INPUT:
        return agent->context.output
                   ? output_receive(agent->context.output, message)
                   : -1;
    default:
        if (protocol_unpack(message, &msg) < 0)
            return -1;
        agent_on_numbers(agent, &msg);
        return 0;
    }
}

/* This runs on the worker's thread. */
static void preload_linkage_cb(void *arg)
{
    const struct agent_context *context = arg;

    app_exec_preload(&context->config->apps.items[0],
                     &context->config->world.exports, context->loader_cache);
}

struct agent *agent_create(const struct agent_config *config,
                           agent_f progressed, void *arg, struct error *error)
{
    struct worker *worker = worker_create(config->loop, error);

    if (!worker)
        return NULL;
    struct agent *agent = xcalloc(1, sizeof(*agent));
    agent->context = (struct agent_context){
        .loop = config->loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .file_sync = config->file_sync,
        .config = config->config,
        .slot = config->slot,
        .job = &agent->job,
        .worker = worker,
        .loader_cache = &agent->loader_cache,
        .session_dir = config->session_dir,
        .discovery = discovery_create(config->loop, config->mesh, worker,
                                      config->slot, config->session_dir),
        .watchdog = config->watchdog,
        .progressed = progressed_cb,
        .post = post_cb,
        .arg = agent,
    };
    agent->job_step = slot_step_create(&agent->context, 0);
    agent->inventory = slot_intro_inventory(config->slot, config->config);
    agent->job.slot_count = config->slot->count;
    agent->poll = timer_create_oneshot(config->loop, poll_cb, agent);
    agent->output_tail = config->output_tail;
    agent->progressed = progressed;
    agent->arg = arg;
    rpc_register(config->rpc, RPC_FAULT_SYNC, fault_sync_cb, agent);
    if (config->slot->count > 1 && !config->slot->is_simulated &&
        !config->config->config_error.status && !config->config->job.has_script)
        worker_submit(worker, preload_linkage_cb, NULL, &agent->context);
    return agent;
}

bool agent_destroy(struct agent *agent)
{
    if (!agent)
        return true;
    rpc_register(agent->context.rpc, RPC_FAULT_SYNC, NULL, NULL);
    discovery_close(agent->context.discovery);
    if (agent->context.supervisor)
        supervisor_close(agent->context.supervisor);
    if (!worker_destroy(agent->context.worker, WORKER_EXIT_SECONDS))
        return false;
    usage_monitor_destroy(agent->context.usage_monitor);
    supervisor_destroy(agent->context.supervisor);
    output_destroy(agent->context.output);
    discovery_destroy(agent->context.discovery);
    for (size_t i = 0; i < agent->step_count; i++)
        slot_step_destroy(agent->steps[i]);
    free(agent->steps);
    slot_step_destroy(agent->job_step);
    message_unref(agent->bindings);
    strv_release(&agent->loader_cache);
    job_spec_release(&agent->job);
    inventory_release(&agent->inventory);
    timer_destroy(agent->poll);
    free(agent);
    return true;
}

struct message *agent_introduce(struct agent *agent,
                                const struct error *config_error, int reads)
{
    struct join_msg join = {
        .fault = {.kind = config_error->status ? FAULT_LAUNCHER : FAULT_NONE,
                  .error = *config_error},
        .record_reads = reads,
        .restart = agent->context.config->attempt.restart,
        .has_checkpoint =
            agent->context.slot->gang &&
            transfer_has_checkpoint(agent->context.slot->transfer),
        .inventory = agent->inventory,
    };

    slot_intro_locality(agent->context.slot, agent->context.config,
                        agent->context.session_dir, &join);
    struct message *message = protocol_pack_join(&join);
    island_dirs_release(&join.island_dirs);
    return message;
}

void agent_reap(struct agent *agent)
{
    if (agent->context.supervisor)
        supervisor_reap(agent->context.supervisor);
    progressed_cb(agent);
}

void agent_note_disconnect(struct agent *agent)
{
    if (agent->context.output)
        output_cut_off(agent->context.output);
    slot_step_post(agent->job_step,
                   &(struct agent_event){.kind = AGENT_ON_CUT_OFF});
    progressed_cb(agent);
}

enum sequel agent_sequel_of_loss(const struct agent *agent)
{
    const struct job_options *options = &agent->job.options;

    if (!agent->has_started)
        return SEQUEL_REJOIN;
    return options->restart < options->restart_limit ? SEQUEL_RESTART
                                                     : SEQUEL_NONE;
}

void agent_log_msg(struct agent *agent, const char *text)
{
    output_log_msg(agent->context.output, text);
}

void agent_print(struct agent *agent, const char *text)
{
    output_print(agent->context.output, text);
}

void agent_flush(struct agent *agent)
{
    if (agent->context.output)
        output_flush(agent->context.output);
}

bool agent_is_written(const struct agent *agent)
{
    return !agent->context.output || output_is_written(agent->context.output);
}
