#include "job/agent/supervisor.h"

#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "base/timer.h"
#include "host/topology.h"
#include "job/agent/local_world.h"
#include "job/proto/protocol.h"

enum world_state {
    WORLD_STATE_PREPARING,
    WORLD_STATE_PREPARED,
    WORLD_STATE_RUNNING,
    WORLD_STATE_IDLE
};

struct world_entry {
    struct world_spec *spec; /* NULL for the first world: see context.spec */
    struct local_world *local_world; /* NULL if it could not be prepared */
    int world;
    enum world_state state;
    TAILQ_ENTRY(world_entry) link;
};

struct supervisor {
    struct agent_context context;
    struct world_table *world_table;
    struct children *children;
    struct server *server; /* NULL until this slot serves an island */
    TAILQ_HEAD(, world_entry) worlds; /* oldest first */
    struct timer *step;
    bool has_served_other_slots;
    bool is_terminating;
    bool is_killed;
};

static struct world_entry *supervisor_find(const struct supervisor *supervisor,
                                           int world)
{
    struct world_entry *entry = TAILQ_FIRST(&supervisor->worlds);

    while (entry && entry->world != world)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

/* Read a world's number and return that world, or NULL if it has ended or could
 * not be created. */
static struct local_world *
supervisor_read_local_world(const struct supervisor *supervisor,
                            struct reader *reader)
{
    const struct world_entry *entry =
        supervisor_find(supervisor, reader_int(reader, 0, INT32_MAX));

    return entry && !reader->failed ? entry->local_world : NULL;
}

/* Send WORLD_READY.  ERROR is NULL for success. */
static void supervisor_send_world_ready(const struct supervisor *supervisor,
                                        struct world_entry *entry,
                                        const struct error *error)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_WORLD_READY, LANE_URGENT);
    struct fault fault = error ? fault_of_slot(supervisor->context.slot, error)
                               : (struct fault){0};

    fault.world = entry->world;
    fault_pack(&fault, &message->body);
    mesh_send(supervisor->context.mesh, 0, message);
    entry->state = WORLD_STATE_PREPARED;
}

static void step_cb(void *arg)
{
    const struct supervisor *supervisor = arg;
    struct world_entry *entry = NULL;

    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (entry->state == WORLD_STATE_PREPARING &&
            local_world_is_ready(entry->local_world)) {
            supervisor_send_world_ready(supervisor, entry, NULL);
        } else if (entry->state == WORLD_STATE_RUNNING &&
                   !supervisor->is_killed &&
                   local_world_is_idle(entry->local_world,
                                       supervisor->is_terminating)) {
            protocol_send_int(supervisor->context.mesh, 0, JOB_RANKS_EXITED,
                              entry->world);
            entry->state = WORLD_STATE_IDLE;
        }
    }
    supervisor->context.progressed(supervisor->context.arg);
}

static void local_world_progressed_cb(void *arg)
{
    const struct supervisor *supervisor = arg;

    timer_ensure(supervisor->step, 0);
}

/* Start the PMIx server for LOCAL_WORLD, the first world to need one in this
 * slot, and register the older worlds with it. */
static int supervisor_start_server(struct supervisor *supervisor,
                                   const struct local_world *local_world,
                                   struct error *error)
{
    struct server_config config = {
        .world_table = supervisor->world_table,
        .topology =
            discovery_take_topology(supervisor->context.discovery, error),
        .key_scope = supervisor->context.spec->settings.rank_keys,
    };
    const struct world_entry *entry = NULL;

    if (!config.topology)
        return -1;
    local_world_server_config(local_world, &config);
    supervisor->server = server_create(&config, error);
    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (!supervisor->server ||
            (entry->local_world && entry->local_world != local_world &&
             local_world_register(entry->local_world, supervisor->server,
                                  error) < 0))
            return -1;
    }
    return 0;
}

static int supervisor_prepare(struct supervisor *supervisor,
                              struct world_entry *entry, struct error *error)
{
    const struct world_spec *spec =
        entry->spec ? entry->spec : supervisor->context.spec;
    int index = supervisor->context.slot->index;
    const struct plan_island *served = plan_served_by(spec->plan, index);

    supervisor->has_served_other_slots |=
        served && served->rank_count > spec->plan->slots[index].rank_count;
    entry->local_world = local_world_create(
        &(struct local_world_config){
            &supervisor->context, spec, supervisor->world_table,
            supervisor->children, local_world_progressed_cb, supervisor},
        error);
    if (!entry->local_world ||
        (served && !supervisor->server &&
         supervisor_start_server(supervisor, entry->local_world, error) < 0) ||
        (supervisor->server &&
         local_world_register(entry->local_world, supervisor->server, error) <
             0))
        return -1;
    return local_world_open(entry->local_world, error);
}

/* The entry takes ownership of SPEC, which is NULL for the first world. */
static struct world_entry *supervisor_add(struct supervisor *supervisor,
                                          struct world_spec *spec)
{
    struct world_entry *entry = xcalloc(1, sizeof(*entry));

    entry->spec = spec;
    entry->world = spec ? spec->plan->world : 0;
    entry->state = spec ? WORLD_STATE_PREPARING : WORLD_STATE_PREPARED;
    TAILQ_INSERT_TAIL(&supervisor->worlds, entry, link);
    return entry;
}

static void supervisor_remove(struct supervisor *supervisor,
                              struct world_entry *entry)
{
    TAILQ_REMOVE(&supervisor->worlds, entry, link);
    local_world_destroy(entry->local_world);
    world_spec_destroy(entry->spec);
    free(entry);
}

static int supervisor_on_world(struct supervisor *supervisor,
                               struct reader *reader)
{
    struct world_spec *spec = world_spec_unpack_spawned(
        supervisor->context.spec, supervisor->context.slot->index, reader);
    struct error error;

    if (!spec)
        return -1;
    struct world_entry *entry = supervisor_add(supervisor, spec);
    if (supervisor_prepare(supervisor, entry, &error) < 0)
        supervisor_send_world_ready(supervisor, entry, &error);
    timer_ensure(supervisor->step, 0);
    return 0;
}

static void supervisor_start(const struct supervisor *supervisor,
                             struct world_entry *entry)
{
    struct error error;

    if (!entry || !entry->local_world || entry->state != WORLD_STATE_PREPARED)
        return;
    entry->state = WORLD_STATE_RUNNING;
    if (local_world_start(entry->local_world, &error) < 0) {
        struct fault fault = fault_of_slot(supervisor->context.slot, &error);

        protocol_send_fault(supervisor->context.mesh, &fault);
    }
    timer_ensure(supervisor->step, 0);
}

static void supervisor_end_world(struct supervisor *supervisor,
                                 struct world_entry *entry)
{
    if (entry && entry->state != WORLD_STATE_RUNNING)
        supervisor_remove(supervisor, entry);
}

static void supervisor_signal(struct supervisor *supervisor,
                              struct reader *reader)
{
    int signo = reader_int(reader, 0, NSIG - 1);

    supervisor->is_terminating |= signals_is_terminating(signo);
    if (!reader_bool(reader))
        children_signal(supervisor->children, signo);
}

int supervisor_receive(struct supervisor *supervisor,
                       const struct message *message)
{
    struct reader reader = message_reader(message);
    struct local_world *local_world = NULL;

    if (supervisor->is_killed)
        return 0;
    if (message->kind == JOB_WORLD)
        return supervisor_on_world(supervisor, &reader);
    if (message->kind == JOB_START)
        supervisor_start(
            supervisor,
            supervisor_find(supervisor, reader_int(&reader, 0, INT32_MAX)));
    else if (message->kind == JOB_WORLD_END)
        supervisor_end_world(
            supervisor,
            supervisor_find(supervisor, reader_int(&reader, 1, INT32_MAX)));
    else if (message->kind == JOB_SIGNAL)
        supervisor_signal(supervisor, &reader);
    else if ((local_world = supervisor_read_local_world(supervisor, &reader)))
        local_world_handle_message(local_world, (enum job_kind)message->kind,
                                   &reader);
    return reader.failed ? -1 : 0;
}

static int island_message_cb(struct message *message, void *arg)
{
    struct reader reader = message_reader(message);
    const struct local_world *local_world =
        supervisor_read_local_world(arg, &reader);

    if (local_world)
        return local_world_receive(local_world, message, &reader);
    return reader.failed ? -1 : 0;
}

static int event_message_cb(struct message *message, void *arg)
{
    const struct supervisor *supervisor = arg;

    return server_receive_event(supervisor->server, supervisor->context.mesh,
                                message);
}

struct supervisor *supervisor_create(const struct agent_context *context,
                                     struct error *error)
{
    const struct settings *settings = &context->spec->settings;
    struct supervisor *supervisor = xcalloc(1, sizeof(*supervisor));

    supervisor->context = *context;
    supervisor->world_table = world_table_create(&(struct world_table_config){
        context->loop, context->mesh, context->rpc,
        settings->local_output ? context->slot->index : 0, settings->verbose});
    supervisor->children = children_create(context->watchdog);
    supervisor->step = timer_create_oneshot(context->loop, step_cb, supervisor);
    TAILQ_INIT(&supervisor->worlds);
    mesh_subscribe(context->mesh, CHANNEL_ISLAND, island_message_cb,
                   supervisor);
    mesh_subscribe(context->mesh, CHANNEL_EVENT, event_message_cb, supervisor);
    if (supervisor_prepare(supervisor, supervisor_add(supervisor, NULL),
                           error) < 0) {
        supervisor_destroy(supervisor);
        return NULL;
    }
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    mesh_subscribe(supervisor->context.mesh, CHANNEL_ISLAND, NULL, NULL);
    mesh_subscribe(supervisor->context.mesh, CHANNEL_EVENT, NULL, NULL);
    server_close(supervisor->server);
    for (struct world_entry *next = TAILQ_FIRST(&supervisor->worlds); next;) {
        struct world_entry *entry = next;

        next = TAILQ_NEXT(entry, link);
        supervisor_remove(supervisor, entry);
    }
    children_destroy(supervisor->children);
    world_table_destroy(supervisor->world_table);
    timer_destroy(supervisor->step);
    free(supervisor);
}

bool supervisor_is_ready(const struct supervisor *supervisor)
{
    return local_world_is_ready(TAILQ_FIRST(&supervisor->worlds)->local_world);
}

void supervisor_pack_ready(const struct supervisor *supervisor, struct buf *out)
{
    local_world_pack_ready(TAILQ_FIRST(&supervisor->worlds)->local_world, out);
}

void supervisor_reap(struct supervisor *supervisor)
{
    children_reap(supervisor->children);
    timer_ensure(supervisor->step, 0);
}

bool supervisor_has_served_other_slots(const struct supervisor *supervisor)
{
    return supervisor->has_served_other_slots;
}

static void
supervisor_each_local_world(const struct supervisor *supervisor,
                            void (*visit)(struct local_world *local_world))
{
    const struct world_entry *entry = NULL;

    TAILQ_FOREACH (entry, &supervisor->worlds, link) {
        if (entry->local_world)
            visit(entry->local_world);
    }
}

bool supervisor_kill(struct supervisor *supervisor)
{
    if (!supervisor->is_killed) {
        supervisor_each_local_world(supervisor, local_world_cancel_syncs);
        children_reap(supervisor->children);
        supervisor_each_local_world(supervisor, local_world_expect_kill);
    }
    supervisor->is_killed = true;
    return children_kill(supervisor->children);
}
