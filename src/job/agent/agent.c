#include "job/agent/agent.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/timer.h"
#include "job/agent/slot_intro.h"
#include "job/agent/supervisor.h"
#include "job/agent/transfer_check.h"

enum { WORKER_EXIT_SECONDS = 1 };

struct agent {
    const struct config *config;
    struct agent_context context;
    struct agent_logic *logic;
    bool is_acting; /* agent_act() is on the stack */
    struct inventory inventory;
    struct job_spec job;
    struct supervisor *supervisor; /* from the ALLOCATION on */
    struct message *bindings;      /* kept until its WORLD arrives */
    struct rpc_id sync_id;         /* of the last RPC_FAULT_SYNC */
    struct timer *poll;
    struct timer *deadline;
    struct timer *sync_timer;
    agent_f progressed;
    void *arg;
};

static void agent_clean_up(struct agent *agent)
{
    bool is_shared = agent->supervisor && supervisor_close(agent->supervisor);

    discovery_close(agent->context.discovery);
    /* Other slots' ranks may still use our session directory, and with --slots
     * the files in it have yet to be gathered.  It is then removed at exit. */
    if (!is_shared && !agent->context.session_dir->has_work_directory)
        session_dir_remove(agent->context.session_dir);
    if (agent->context.output)
        output_finish(agent->context.output);
}

static void agent_perform(struct agent *agent,
                          const struct agent_action *action)
{
    const struct agent_context *context = &agent->context;

    switch (action->kind) {
    case AGENT_DO_TRACE:
        if (agent->job.options.trace || agent->config->job.trace)
            log_msg("slot %d: agent: %s", context->slot->index, action->text);
        timer_ensure(agent->poll, 0);
        break;
    case AGENT_DO_SEND:
        mesh_send(context->mesh, 0, protocol_pack(&action->msg));
        break;
    case AGENT_DO_SEND_FAULT:
        mesh_send(context->mesh, 0, protocol_pack_fault(action->fault));
        break;
    case AGENT_DO_REPLY_TO_SYNC:
        rpc_reply(context->rpc, agent->sync_id, 0, NULL);
        break;
    case AGENT_DO_SIGNAL_RANKS:
        supervisor_signal(agent->supervisor, &action->msg);
        break;
    case AGENT_DO_LIMIT_OUTPUT:
        if (context->output)
            output_set_deadline(context->output);
        break;
    case AGENT_DO_CLEAN_UP:
        agent_clean_up(agent);
        break;
    case AGENT_DO_CHECK_TRANSFER:
        transfer_check(context);
        break;
    case AGENT_DO_START_DEADLINE:
        timer_start(agent->deadline, action->seconds);
        break;
    case AGENT_DO_START_SYNC_TIMER:
        timer_start(agent->sync_timer, action->seconds);
        break;
    default:
        supervisor_act_on_world(agent->supervisor, action);
        break;
    }
}

/* An action may post an event, whose actions then join the end of the queue. */
static void agent_act(struct agent *agent)
{
    struct agent_action action;

    if (agent->is_acting)
        return;
    agent->is_acting = true;
    while (agent_logic_next_action(agent->logic, &action)) {
        agent_perform(agent, &action);
        free(action.text);
        free(action.fault);
    }
    agent->is_acting = false;
}

static void post_cb(const struct agent_event *event, void *arg)
{
    struct agent *agent = arg;

    agent_logic_post(agent->logic, event);
    agent_act(agent);
}

static void agent_post(struct agent *agent, enum agent_event_kind kind)
{
    post_cb(&(struct agent_event){.kind = kind}, agent);
}

/* Slot 0 writes the other slots' output too, so the leader waits for that. */
static bool agent_has_sent_output(const struct agent *agent)
{
    const struct output *output = agent->context.output;

    return !output ||
           (output_is_drained(output) &&
            (agent->context.slot->index == 0 || output_is_written(output)));
}

/* Post the event that the current state waits for, if it has happened. */
static void poll_cb(void *arg)
{
    struct agent *agent = arg;

    switch (agent_logic_state(agent->logic)) {
    case AGENT_RUN:
        supervisor_poll(agent->supervisor);
        break;
    case AGENT_WAIT_EOF:
        if (!agent->context.output || output_is_drained(agent->context.output))
            agent_post(agent, AGENT_ON_PIPES_CLOSED);
        break;
    case AGENT_KILL:
        if (!agent->supervisor || !supervisor_kill(agent->supervisor))
            agent_post(agent, AGENT_ON_PROCESSES_GONE);
        break;
    case AGENT_DRAIN:
        if (agent_has_sent_output(agent))
            agent_post(agent, AGENT_ON_OUTPUT_SENT);
        break;
    case AGENT_DONE:
        agent->progressed(agent->arg);
        break;
    default:
        break;
    }
}

static void progressed_cb(void *agent)
{
    timer_ensure(((struct agent *)agent)->poll, 0);
}

static void deadline_cb(void *agent)
{
    agent_post(agent, AGENT_ON_DEADLINE);
}

static void sync_timer_cb(void *agent)
{
    agent_post(agent, AGENT_ON_SYNC_TIMER);
}

static int fault_sync_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct agent *agent = arg;

    agent->sync_id = id;
    if (agent->supervisor)
        supervisor_find_faults(agent->supervisor);
    agent_post(agent, AGENT_ON_SYNC);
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
    job_spec_set_own(&agent->job, slot->index, &agent->inventory);
    discovery_close(agent->context.discovery);
    if (slot->count > 1)
        watchdog_set_stop_timeout(agent->context.watchdog,
                                  agent->job.options.peer_timeout_ms / 1000.0);
    agent->supervisor = supervisor_create(&agent->context);
    agent_post(agent, AGENT_ON_ALLOCATION);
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
        world_spec_complete(spec, &agent->job, &agent->config->apps, index);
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
                                    agent},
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
    supervisor_add_world(agent->supervisor, spec);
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

/* A STOP is urgent, and so may have overtaken a bulk message, which is then
 * ignored. */
int agent_receive(struct agent *agent, struct message *message)
{
    bool is_discovering = agent_logic_state(agent->logic) == AGENT_DISCOVER;
    bool is_running = agent_logic_state(agent->logic) == AGENT_RUN;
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
        return is_running ? agent_on_world(agent, message) : 0;
    default:
        if (protocol_unpack(message, &msg) < 0)
            return -1;
        agent_logic_receive(agent->logic, &msg);
        agent_act(agent);
        return 0;
    }
}

struct agent *agent_create(const struct agent_config *config,
                           agent_f progressed, void *arg, struct error *error)
{
    struct worker *worker = worker_create(config->loop, error);

    if (!worker)
        return NULL;
    struct agent *agent = xcalloc(1, sizeof(*agent));
    agent->config = config->config;
    agent->context = (struct agent_context){
        .loop = config->loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .file_sync = config->file_sync,
        .slot = config->slot,
        .job = &agent->job,
        .worker = worker,
        .session_dir = config->session_dir,
        .discovery =
            discovery_create(config->loop, config->mesh, worker, config->slot),
        .watchdog = config->watchdog,
        .progressed = progressed_cb,
        .post = post_cb,
        .arg = agent,
    };
    agent->logic = agent_logic_create();
    agent->inventory = slot_intro_inventory(config->slot, config->config);
    agent->job.slot_count = config->slot->count;
    agent->poll = timer_create_oneshot(config->loop, poll_cb, agent);
    agent->deadline = timer_create_oneshot(config->loop, deadline_cb, agent);
    agent->sync_timer =
        timer_create_oneshot(config->loop, sync_timer_cb, agent);
    agent->progressed = progressed;
    agent->arg = arg;
    rpc_register(config->rpc, RPC_FAULT_SYNC, fault_sync_cb, agent);
    return agent;
}

bool agent_destroy(struct agent *agent)
{
    if (!agent)
        return true;
    rpc_register(agent->context.rpc, RPC_FAULT_SYNC, NULL, NULL);
    discovery_close(agent->context.discovery);
    if (agent->supervisor)
        supervisor_close(agent->supervisor);
    if (!worker_destroy(agent->context.worker, WORKER_EXIT_SECONDS))
        return false;
    supervisor_destroy(agent->supervisor);
    output_destroy(agent->context.output);
    discovery_destroy(agent->context.discovery);
    agent_logic_destroy(agent->logic);
    message_unref(agent->bindings);
    job_spec_release(&agent->job);
    inventory_release(&agent->inventory);
    timer_destroy(agent->poll);
    timer_destroy(agent->deadline);
    timer_destroy(agent->sync_timer);
    free(agent);
    return true;
}

void agent_join(struct agent *agent, const struct error *config_error,
                int reads)
{
    struct join_msg join = {
        .fault = {.kind = config_error->status ? FAULT_LAUNCHER : FAULT_NONE,
                  .error = *config_error},
        .record_reads = reads,
        .inventory = agent->inventory,
    };

    slot_intro_locality(agent->context.slot, agent->config,
                        agent->context.session_dir, &join);
    mesh_send(agent->context.mesh, 0, protocol_pack_join(&join));
    island_dirs_release(&join.island_dirs);
}

void agent_reap(struct agent *agent)
{
    if (agent->supervisor)
        supervisor_reap(agent->supervisor);
    progressed_cb(agent);
}

void agent_note_disconnect(struct agent *agent)
{
    if (agent->context.output)
        output_cut_off(agent->context.output);
    agent_post(agent, AGENT_ON_CUT_OFF);
    progressed_cb(agent);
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
