#include "job/agent/supervisor.h"

#include <stdlib.h>

#include "base/signals.h"
#include "base/timer.h"
#include "job/agent/check.h"
#include "job/agent/local_world.h"
#include "job/agent/script_runner.h"
#include "job/agent/slot_queries.h"
#include "job/agent/stack_service.h"
#include "job/agent/status_service.h"
#include "task/shm_files.h"

/* One world.  It has at most one of LOCAL, CHECKER and SCRIPT. */
struct world_entry {
    struct supervisor *supervisor;
    struct world_spec *spec;
    struct local_world *local;
    struct checker *checker;      /* for --check */
    struct script_runner *script; /* for --script, in slot 0 */
    struct timer *blocked;
    bool is_loading;    /* the worker owns the next two, and the programs */
    struct error error; /* its status is 0 unless preparation failed */
    hwloc_topology_t topology; /* for the PMIx server, if one must start */
    bool needs_server;
    bool is_terminating;
    bool is_killed;
    bool is_removed; /* to be destroyed once nothing refers to it */
    TAILQ_ENTRY(world_entry) link;
};

struct supervisor {
    const struct agent_context *context;
    struct world_table *world_table;
    struct slot_queries *queries;
    struct stack_service *stack_service;
    struct status_service *status_service;
    struct children *children;
    struct server *server; /* NULL until a world has an island here */
    TAILQ_HEAD(, world_entry) worlds; /* oldest first */
    bool has_served_other_slots;
};

static struct world_entry *supervisor_find(const struct supervisor *supervisor,
                                           int world)
{
    struct world_entry *entry = TAILQ_FIRST(&supervisor->worlds);

    while (entry && entry->spec->number != world)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

static void entry_post(const struct world_entry *entry,
                       enum agent_event_kind kind)
{
    const struct agent_context *context = entry->supervisor->context;

    context->post(
        &(struct agent_event){.kind = kind, .world = entry->spec->number},
        context->arg);
}

static void entry_destroy(struct world_entry *entry)
{
    TAILQ_REMOVE(&entry->supervisor->worlds, entry, link);
    if (entry->topology)
        hwloc_topology_destroy(entry->topology);
    timer_destroy(entry->blocked);
    checker_destroy(entry->checker);
    script_runner_destroy(entry->script);
    local_world_destroy(entry->local);
    world_spec_destroy(entry->spec);
    free(entry);
}

/* The new server is told of the other worlds too, so that any rank can reach
 * any other. */
static int entry_start_server(struct world_entry *entry)
{
    struct supervisor *supervisor = entry->supervisor;
    const struct world_entry *other = NULL;
    struct server_config config = {
        .world_table = supervisor->world_table,
        .topology = entry->topology,
        .key_scope = supervisor->context->job->options.rank_keys};

    entry->topology = NULL;
    local_world_server_config(entry->local, &config);
    supervisor->server = server_create(&config, &entry->error);
    if (!supervisor->server)
        return -1;
    TAILQ_FOREACH (other, &supervisor->worlds, link) {
        if (other != entry && other->local && !other->is_loading &&
            local_world_register(other->local, supervisor->server,
                                 &entry->error) < 0)
            return -1;
    }
    return 0;
}

static void entry_open(struct world_entry *entry)
{
    const struct supervisor *supervisor = entry->supervisor;

    if (entry->needs_server && !supervisor->server &&
        entry_start_server(entry) < 0)
        return;
    if (!supervisor->server ||
        local_world_register(entry->local, supervisor->server, &entry->error) ==
            0)
        local_world_open(entry->local, &entry->error);
}

/* This runs on the worker's thread. */
static void load_cb(void *arg)
{
    struct world_entry *entry = arg;
    struct error error = {0};

    /* The snapshot comes second, since finding a program may make it
     * executable. */
    if ((entry->script && script_runner_prepare(entry->script, &error) < 0) ||
        (entry->local && local_world_find_programs(entry->local, &error) < 0) ||
        (entry->spec->number == MAIN_WORLD &&
         file_sync_snapshot(entry->supervisor->context->file_sync, &error) <
             0) ||
        (entry->needs_server &&
         !(entry->topology = discovery_take_topology(
               entry->supervisor->context->discovery, &error))))
        entry->error = error;
}

static void loaded_cb(void *arg)
{
    struct world_entry *entry = arg;
    struct supervisor *supervisor = entry->supervisor;

    entry->is_loading = false;
    if (entry->local && !entry->error.status && !entry->is_killed &&
        !entry->is_removed)
        entry_open(entry);
    if (entry->spec->number == MAIN_WORLD)
        world_table_trim_heap_later(supervisor->world_table);
    supervisor_poll(supervisor);
    supervisor->context->progressed(supervisor->context->arg);
}

static void entry_submit(struct world_entry *entry)
{
    entry->is_loading = true;
    worker_submit(entry->supervisor->context->worker, load_cb, loaded_cb,
                  entry);
}

static void entry_load(struct world_entry *entry)
{
    struct supervisor *supervisor = entry->supervisor;
    const struct plan *plan = entry->spec->plan;
    int index = supervisor->context->slot->index;
    const struct plan_island *served = plan_served_by(plan, index);

    supervisor->has_served_other_slots |=
        served && served->rank_count > plan->slots[index].rank_count;
    entry->local = local_world_create(
        &(struct local_world_config){supervisor->context, entry->spec,
                                     supervisor->world_table,
                                     supervisor->children},
        &entry->error);
    if (!entry->local)
        return;
    entry->needs_server = served && !supervisor->server;
    if (plan->slots[index].island >= 0 || plan->world == MAIN_WORLD)
        entry_submit(entry);
    else
        entry_open(entry);
}

/* The other slots have only their snapshots to take. */
static void entry_load_script(struct world_entry *entry)
{
    const struct supervisor *supervisor = entry->supervisor;

    if (supervisor->context->slot->index == 0)
        entry->script = script_runner_create(supervisor->context, entry->spec,
                                             supervisor->children);
    entry_submit(entry);
}

static void entry_prepare(struct world_entry *entry)
{
    const struct agent_context *context = entry->supervisor->context;

    if (context->job->options.check)
        entry->checker = checker_create(context, entry->spec);
    else if (context->job->options.has_script &&
             entry->spec->number == MAIN_WORLD)
        entry_load_script(entry);
    else if (!context->job->options.dry_run)
        entry_load(entry);
    context->progressed(context->arg);
}

static void entry_send_ready(const struct world_entry *entry)
{
    const struct agent_context *context = entry->supervisor->context;
    struct ready_msg ready = {0};

    if (entry->error.status)
        ready.fault = fault_of_slot(context->slot, &entry->error);
    else if (entry->local)
        local_world_describe(entry->local, &ready);
    else if (entry->checker)
        checker_describe(entry->checker, &ready);
    ready.fault.world = entry->spec->number;
    if (ready.fault.kind == FAULT_NONE)
        mesh_reply(context->mesh, ready.fault.world,
                   protocol_pack_ready(&ready));
    else
        mesh_send(context->mesh, 0, protocol_pack_ready(&ready));
}

static void entry_start(const struct world_entry *entry)
{
    const struct agent_context *context = entry->supervisor->context;
    struct error error;

    if ((entry->script && script_runner_start(entry->script, &error) < 0) ||
        (entry->local && local_world_start(entry->local, &error) < 0)) {
        struct fault fault = fault_of_slot(context->slot, &error);

        fault.world = entry->spec->number;
        mesh_send(context->mesh, 0, protocol_pack_fault(&fault));
    }
    context->progressed(context->arg);
}

/* Return whether the worker or a process still refers to ENTRY. */
static bool entry_is_busy(const struct world_entry *entry)
{
    return entry->is_loading ||
           (entry->local && !local_world_is_idle(entry->local, false));
}

/* Destroy the worlds that have been removed. */
static void supervisor_sweep(struct supervisor *supervisor)
{
    for (struct world_entry *next = TAILQ_FIRST(&supervisor->worlds); next;) {
        struct world_entry *entry = next;

        next = TAILQ_NEXT(entry, link);
        if (entry->is_removed && !entry_is_busy(entry))
            entry_destroy(entry);
    }
}

int supervisor_step_of(const struct supervisor *supervisor, int world)
{
    const struct world_entry *entry = supervisor_find(supervisor, world);

    return entry ? entry->spec->step : -1;
}

static bool entry_is_in(const struct world_entry *entry, int step)
{
    return step == 0 || entry->spec->step == step;
}

/* A claim on a file in /dev/shm does not say which step it is from. */
void supervisor_remove_step(struct supervisor *supervisor, int step)
{
    bool has_had_clients = false;
    bool has_other_steps = false;
    struct world_entry *entry = NULL;

    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        bool is_in_step = entry_is_in(entry, step);

        entry->is_removed |= is_in_step;
        has_had_clients |= is_in_step && entry->local &&
                           local_world_has_had_clients(entry->local);
        has_other_steps |= !is_in_step && entry->local;
    }
    supervisor_sweep(supervisor);
    if (!has_had_clients)
        return;
    if (!has_other_steps)
        shm_files_remove(supervisor->context->session_dir);
    shm_files_prune_claims(supervisor->context->session_dir);
}

void supervisor_act_on_world(struct supervisor *supervisor,
                             const struct agent_action *action)
{
    struct world_entry *entry = supervisor_find(supervisor, action->world);

    switch (action->kind) {
    case AGENT_DO_PREPARE:
        entry_prepare(entry);
        break;
    case AGENT_DO_SEND_READY:
        entry_send_ready(entry);
        break;
    case AGENT_DO_START_RANKS:
        entry_start(entry);
        break;
    case AGENT_DO_KILL_RANKS:
        local_world_kill(entry->local);
        break;
    case AGENT_DO_NOTIFY_RANKS:
        local_world_notify(entry->local, &action->msg);
        break;
    case AGENT_DO_START_BLOCKED_TIMER:
        timer_start(entry->blocked, action->seconds);
        break;
    case AGENT_DO_REMOVE_WORLD:
        entry->is_removed = true;
        supervisor_sweep(supervisor);
        break;
    default:
        break;
    }
}

static void blocked_cb(void *entry)
{
    entry_post(entry, AGENT_ON_BLOCKED_TIMER);
}

void supervisor_add_world(struct supervisor *supervisor,
                          struct world_spec *spec)
{
    struct world_entry *entry = xcalloc(1, sizeof(*entry));

    entry->supervisor = supervisor;
    entry->spec = spec;
    entry->blocked =
        timer_create_oneshot(supervisor->context->loop, blocked_cb, entry);
    TAILQ_INSERT_TAIL(&supervisor->worlds, entry, link);
}

/* The state machine ignores an event that its world is not waiting for. */
static void entry_poll(const struct world_entry *entry)
{
    if (entry->error.status) {
        entry_post(entry, AGENT_ON_PREPARE_FAILED);
        return;
    }
    if ((!entry->local || local_world_is_ready(entry->local)) &&
        (!entry->checker || checker_is_done(entry->checker)))
        entry_post(entry, AGENT_ON_PREPARED);
    if (entry->local
            ? local_world_is_idle(entry->local, entry->is_terminating)
            : !entry->script ||
                  script_runner_is_idle(entry->script, entry->is_terminating))
        entry_post(entry, AGENT_ON_RANKS_EXITED);
}

void supervisor_poll(struct supervisor *supervisor)
{
    const struct world_entry *entry = NULL;

    supervisor_sweep(supervisor);
    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (!entry->is_loading)
            entry_poll(entry);
    }
}

void supervisor_signal(struct supervisor *supervisor, const struct job_msg *msg)
{
    struct world_entry *entry = NULL;

    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (!entry_is_in(entry, msg->step) ||
            !signals_is_terminating(msg->signo))
            continue;
        entry->is_terminating = true;
        if (entry->local && !entry->is_removed)
            local_world_claim_files(entry->local);
    }
    if (!msg->is_delivered)
        children_signal(supervisor->children, msg->step, msg->signo);
}

void supervisor_reap(struct supervisor *supervisor)
{
    children_reap(supervisor->children);
}

/* Visit STEP's worlds that have not been killed. */
static void supervisor_each_world(const struct supervisor *supervisor, int step,
                                  void (*visit)(struct local_world *local))
{
    const struct world_entry *entry = NULL;

    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (entry->local && !entry->is_killed && entry_is_in(entry, step))
            visit(entry->local);
    }
}

void supervisor_find_faults(struct supervisor *supervisor, int step)
{
    if (supervisor->server)
        server_sync(supervisor->server);
    supervisor_each_world(supervisor, step, local_world_find_ending);
}

bool supervisor_kill(struct supervisor *supervisor, int step)
{
    struct world_entry *entry = NULL;

    supervisor_each_world(supervisor, step, local_world_cancel_syncs);
    children_reap(supervisor->children);
    supervisor_each_world(supervisor, step, local_world_expect_kill);
    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        entry->is_killed |= entry_is_in(entry, step);
        if (entry->script && entry->is_killed)
            script_runner_expect_kill(entry->script);
    }
    return children_kill(supervisor->children, step);
}

static int island_message_cb(struct message *message, void *arg)
{
    struct reader reader = message_reader(message);
    const struct world_entry *entry =
        supervisor_find(arg, reader_int(&reader, 0, INT32_MAX));

    if (reader.failed)
        return -1;
    return entry && entry->local
               ? local_world_receive(entry->local, message, &reader)
               : 0;
}

static int event_message_cb(struct message *message, void *arg)
{
    const struct supervisor *supervisor = arg;

    return server_receive_event(supervisor->server, supervisor->context->mesh,
                                message);
}

static pid_t script_pid_cb(void *arg)
{
    const struct supervisor *supervisor = arg;
    const struct world_entry *first = TAILQ_FIRST(&supervisor->worlds);

    return first && first->script ? script_runner_pid(first->script) : 0;
}

struct supervisor *supervisor_create(const struct agent_context *context)
{
    const struct job_options *options = &context->job->options;
    struct supervisor *supervisor = xcalloc(1, sizeof(*supervisor));

    supervisor->context = context;
    supervisor->world_table = world_table_create(&(struct world_table_config){
        context->loop, context->mesh, context->rpc,
        options->local_output ? context->slot->index : 0, options->verbose});
    supervisor->queries =
        slot_queries_create(supervisor->world_table, context->worker);
    supervisor->stack_service = stack_service_create(supervisor->world_table,
                                                     script_pid_cb, supervisor);
    supervisor->status_service = status_service_create(
        context, supervisor->world_table, script_pid_cb, supervisor);
    supervisor->children = children_create(context->watchdog);
    TAILQ_INIT(&supervisor->worlds);
    mesh_subscribe(context->mesh, CHANNEL_ISLAND, island_message_cb,
                   supervisor);
    mesh_subscribe(context->mesh, CHANNEL_EVENT, event_message_cb, supervisor);
    return supervisor;
}

/* The worlds stay until the launcher exits, as the worker may be using them. */
bool supervisor_close(struct supervisor *supervisor)
{
    struct world_entry *entry = NULL;

    mesh_subscribe(supervisor->context->mesh, CHANNEL_ISLAND, NULL, NULL);
    mesh_subscribe(supervisor->context->mesh, CHANNEL_EVENT, NULL, NULL);
    server_close(supervisor->server);
    supervisor->server = NULL;
    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        entry->is_killed = true;
        if (entry->checker)
            checker_close(entry->checker);
    }
    return supervisor->has_served_other_slots;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    for (struct world_entry *next = TAILQ_FIRST(&supervisor->worlds); next;) {
        struct world_entry *entry = next;

        next = TAILQ_NEXT(entry, link);
        entry_destroy(entry);
    }
    children_destroy(supervisor->children);
    status_service_destroy(supervisor->status_service);
    stack_service_destroy(supervisor->stack_service);
    slot_queries_destroy(supervisor->queries);
    world_table_destroy(supervisor->world_table);
    free(supervisor);
}
