#include "job/agent/agent.h"

#include <string.h>
#include <unistd.h>

#include "base/timer.h"
#include "env/environment.h"
#include "host/namespaces.h"
#include "job/agent/app_exec.h"
#include "job/agent/check.h"
#include "job/agent/supervisor.h"

enum {
    WAIT_EOF_SECONDS = 1, /* for a 'tee' that a finished rank left behind */
    KILL_SECONDS = 10,    /* beyond it, a process is stuck in the kernel */
};

enum agent_state {
    AGENT_WAIT_PLAN,
    AGENT_PREPARE,  /* until the island's PMIx server is up */
    AGENT_RUN,      /* also after a failure to prepare; until STOP */
    AGENT_WAIT_EOF, /* until the ranks' pipes close */
    AGENT_KILL,     /* until no process is left */
    AGENT_DRAIN,    /* until the output is passed on */
    AGENT_DONE,
};

struct agent {
    struct agent_config config;
    enum agent_state state;
    struct inventory inventory;
    struct discovery *discovery;
    struct message *bindings; /* kept until the PLAN arrives */
    struct world_spec *spec;
    struct output *output;
    struct supervisor *supervisor; /* NULL for --dry-run and --check */
    struct checker *checker;       /* for --check */
    struct timer *step;            /* runs agent_advance() from the loop */
    struct timer *deadline;        /* ends AGENT_WAIT_EOF or AGENT_KILL */
    bool is_overdue;
    agent_f progressed;
    void *arg;
};

static void agent_enter(struct agent *agent, enum agent_state state,
                        double seconds)
{
    agent->state = state;
    agent->is_overdue = false;
    timer_stop(agent->deadline);
    if (seconds > 0)
        timer_start(agent->deadline, seconds);
    timer_start(agent->step, 0);
}

static bool agent_has_sent_output(const struct agent *agent)
{
    /* Slot 0 writes the other slots' output too, so there the leader waits for
     * the writing to finish. */
    return !agent->output || (output_is_drained(agent->output) &&
                              (agent->config.slot->index == 0 ||
                               output_is_written(agent->output)));
}

static void agent_clean_up(struct agent *agent)
{
    bool has_served_other_slots =
        agent->supervisor &&
        supervisor_has_served_other_slots(agent->supervisor);

    supervisor_destroy(agent->supervisor);
    checker_destroy(agent->checker);
    agent->supervisor = NULL;
    agent->checker = NULL;
    discovery_close(agent->discovery);
    /* Other slots' ranks may still use our session directory; in that case it
     * is removed at exit. */
    if (!has_served_other_slots)
        session_dir_remove(agent->config.session_dir);
    if (agent->output)
        output_finish(agent->output);
}

static void agent_check_transfer(const struct agent *agent)
{
    const struct slot *slot = agent->config.slot;
    char *file = transfer_file_at_risk(slot->transfer);
    char *stream = transfer_clashing_stream(slot->transfer);

    if (file)
        protocol_send_notice(
            agent->config.mesh, NOTICE_FILES_AT_RISK,
            "HTCondor may drop or truncate the files that slots other than 0 "
            "wrote, such as %s in slot %d; add this line to the submit file: "
            "+ParallelShutdownPolicy = \"WAIT_FOR_ALL\"",
            file, slot->index);
    if (stream)
        protocol_send_notice(
            agent->config.mesh, NOTICE_STREAMS_CLASH,
            "slots 0 and %d both write to '%s', so HTCondor may overwrite this "
            "output; put $(Node) in the submit file's output and error names",
            slot->index, stream);
    free(file);
    free(stream);
}

static void agent_send_ready(const struct agent *agent)
{
    struct message *message = message_create(CHANNEL_JOB, JOB_READY, LANE_BULK);

    if (agent->supervisor)
        supervisor_pack_ready(agent->supervisor, &message->body);
    else if (agent->checker)
        checker_pack(agent->checker, &message->body);
    else
        app_exec_pack_ready(NULL, NULL, &message->body);
    mesh_send(agent->config.mesh, 0, message);
}

/* Leave the current state if what it waits for has happened. */
static void agent_advance(struct agent *agent)
{
    switch (agent->state) {
    case AGENT_PREPARE:
        if ((!agent->supervisor || supervisor_is_ready(agent->supervisor)) &&
            (!agent->checker || checker_is_done(agent->checker))) {
            agent_send_ready(agent);
            agent->state = AGENT_RUN;
        }
        break;
    case AGENT_WAIT_EOF:
        if (output_is_drained(agent->output) || agent->is_overdue)
            agent_enter(agent, AGENT_KILL, KILL_SECONDS);
        break;
    case AGENT_KILL:
        if (!agent->supervisor || !supervisor_kill(agent->supervisor) ||
            agent->is_overdue) {
            agent_clean_up(agent);
            agent_enter(agent, AGENT_DRAIN, 0);
        }
        break;
    case AGENT_DRAIN:
        if (agent_has_sent_output(agent)) {
            agent_check_transfer(agent);
            protocol_send(agent->config.mesh, 0, JOB_CLEANED_UP);
            agent_enter(agent, AGENT_DONE, 0);
        }
        break;
    case AGENT_DONE:
        agent->progressed(agent->arg);
        break;
    default:
        break;
    }
}

static void step_cb(void *arg)
{
    agent_advance(arg);
}

static void deadline_cb(void *arg)
{
    struct agent *agent = arg;

    agent->is_overdue = true;
    agent_advance(agent);
}

static void part_progressed_cb(void *arg)
{
    const struct agent *agent = arg;

    timer_ensure(agent->step, 0);
}

static void agent_fail(const struct agent *agent, const struct error *error)
{
    struct fault fault = fault_of_slot(agent->config.slot, error);

    protocol_send_fault(agent->config.mesh, &fault);
}

static int agent_prepare(struct agent *agent, struct error *error)
{
    const struct agent_config *config = &agent->config;

    if (config->slot->count > 1)
        watchdog_set_stop_timeout(
            config->watchdog, agent->spec->settings.peer_timeout_ms / 1000.0);
    agent->output = output_create(
        &(struct output_config){config->loop, config->mesh, config->rpc,
                                agent->spec, part_progressed_cb, agent},
        error);
    if (!agent->output)
        return -1;
    if (agent->spec->settings.dry_run)
        return 0;

    const struct agent_context context = {
        .loop = config->loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .slot = config->slot,
        .spec = agent->spec,
        .session_dir = config->session_dir,
        .discovery = agent->discovery,
        .watchdog = config->watchdog,
        .output = agent->output,

        .progressed = part_progressed_cb,
        .arg = agent,
    };
    if (agent->spec->settings.check)
        agent->checker = checker_create(&context);
    else
        agent->supervisor = supervisor_create(&context, error);
    return agent->supervisor || agent->checker ? 0 : -1;
}

static int agent_on_discover(struct agent *agent, struct reader *reader)
{
    struct error error;

    if (discovery_read(agent->discovery, reader) < 0)
        return -1;
    if (discovery_run(agent->discovery, &error) < 0)
        agent_fail(agent, &error);
    return 0;
}

static int agent_on_plan(struct agent *agent, struct reader *reader)
{
    const struct slot *slot = agent->config.slot;
    struct error error;

    if (!agent->bindings || agent->spec)
        return -1;
    discovery_close(agent->discovery);
    struct reader bindings = message_reader(agent->bindings);
    agent->spec = world_spec_unpack(reader, &agent->inventory,
                                    &agent->config.config->apps, slot->index,
                                    slot->count);
    if (!agent->spec ||
        world_spec_add_bindings(agent->spec, slot->index, &bindings) < 0)
        return -1;
    if (agent_prepare(agent, &error) < 0) {
        agent->state = AGENT_RUN;
        agent_fail(agent, &error);
    } else {
        agent_enter(agent, AGENT_PREPARE, 0);
    }
    return 0;
}

/* Handle DISCOVER, NET_TEST, BINDINGS or PLAN. */
static int agent_on_setup_message(struct agent *agent, struct message *message)
{
    struct reader reader = message_reader(message);

    /* A STOP, in the urgent lane, may have overtaken this message. */
    if (agent->state != AGENT_WAIT_PLAN)
        return 0;
    if (message->kind == JOB_DISCOVER)
        return agent_on_discover(agent, &reader);
    if (message->kind == JOB_NET_TEST)
        return discovery_test_network(agent->discovery, &reader);
    if (message->kind == JOB_PLAN)
        return agent_on_plan(agent, &reader);
    if (agent->bindings)
        return -1;
    agent->bindings = message_ref(message);
    return 0;
}

static void agent_stop(struct agent *agent, enum stop_mode mode)
{
    if (mode == STOP_KILL_NO_WAIT && agent->output)
        output_set_deadline(agent->output);
    if (mode == STOP_NORMAL && agent->state == AGENT_RUN)
        agent_enter(agent, AGENT_WAIT_EOF, WAIT_EOF_SECONDS);
    else if (agent->state < AGENT_KILL)
        agent_enter(agent, AGENT_KILL, KILL_SECONDS);
}

int agent_receive(struct agent *agent, struct message *message)
{
    struct reader reader = message_reader(message);

    if (message->kind <= JOB_PLAN)
        return agent_on_setup_message(agent, message);
    if (message->kind != JOB_STOP)
        return agent->state == AGENT_RUN && agent->supervisor
                   ? supervisor_receive(agent->supervisor, message)
                   : 0;
    agent_stop(agent, (enum stop_mode)reader_int(&reader, STOP_NORMAL,
                                                 STOP_KILL_NO_WAIT));
    return reader.failed ? -1 : 0;
}

static char *path_describe(const char *path)
{
    char *resolved = realpath(path, NULL);

    return resolved ? resolved : xstrdup(".");
}

static struct inventory inventory_of_slot(const struct slot *slot,
                                          const struct config *config)
{
    const char *wanted = config->settings.directory;

    return (struct inventory){
        .host = xstrdup(slot->host),
        .host_cpus = slot->host_cpus,
        .cpus = slot->cpus,
        .cpus_are_granted = slot->cpus_are_granted,
        .application = slot->application,
        .command =
            argv_describe(config->apps.items[0].argv.items, INVENTORY_TEXT_MAX),
        .directory = path_describe(wanted ? wanted : "."),
        .sandbox = path_describe(slot->scratch ? slot->scratch : "."),
    };
}

struct agent *agent_create(const struct agent_config *config,
                           agent_f progressed, void *arg)
{
    struct agent *agent = xcalloc(1, sizeof(*agent));

    agent->config = *config;
    agent->inventory = inventory_of_slot(config->slot, config->config);
    agent->discovery =
        discovery_create(config->loop, config->mesh, config->slot);
    agent->step = timer_create_oneshot(config->loop, step_cb, agent);
    agent->deadline = timer_create_oneshot(config->loop, deadline_cb, agent);
    agent->progressed = progressed;
    agent->arg = arg;
    return agent;
}

void agent_destroy(struct agent *agent)
{
    if (!agent)
        return;
    supervisor_destroy(agent->supervisor);
    checker_destroy(agent->checker);
    output_destroy(agent->output);
    world_spec_destroy(agent->spec);
    if (agent->bindings)
        message_unref(agent->bindings);
    discovery_destroy(agent->discovery);
    inventory_release(&agent->inventory);
    timer_destroy(agent->step);
    timer_destroy(agent->deadline);
    free(agent);
}

/* Append what the leader needs to decide which slots can share memory.  Other
 * slots of the host will probe our session directory.  If it cannot be created
 * their probes fail, and this slot reports the error when it needs the
 * directory itself. */
static void agent_pack_locality(const struct agent *agent, struct buf *out)
{
    const struct apps *apps = &agent->config.config->apps;
    struct ns_ids ids = ns_ids_read_own();
    struct island_dirs island_dirs = island_dirs_of(agent->config.session_dir);
    struct error ignored;

    if (agent->config.slot->count > 1)
        session_dir_make(agent->config.session_dir, &ignored);
    ids.has_user_shm_dir = environment_sets_shm_dir(environ);
    for (int i = 0; i < apps->count; i++) {
        ids.has_contained_ranks |=
            apps->items[i].argv.count > 0 &&
            container_guess(apps->items[i].argv.items) != CONTAINER_NONE;
        ids.has_user_shm_dir |=
            environment_sets_shm_dir(apps->items[i].exports.items);
    }
    ns_ids_pack(&ids, out);
    island_dirs_pack(&island_dirs, out);
    island_dirs_release(&island_dirs);
}

void agent_join(struct agent *agent, const struct error *config_error,
                int reads)
{
    const struct fault fault = {.kind = config_error->status ? FAULT_PRIMARY
                                                             : FAULT_NONE,
                                .error = *config_error};
    struct message *message =
        message_create(CHANNEL_JOB, JOB_JOIN, LANE_URGENT);

    fault_pack(&fault, &message->body);
    buf_pack_int(&message->body, reads);
    agent_pack_locality(agent, &message->body);
    inventory_pack(&agent->inventory, true, &message->body);
    mesh_send(agent->config.mesh, 0, message);
}

void agent_reap(struct agent *agent)
{
    if (agent->supervisor)
        supervisor_reap(agent->supervisor);
    timer_ensure(agent->step, 0);
}

void agent_abandon(struct agent *agent)
{
    if (agent->output)
        output_cut_off(agent->output);
    agent_stop(agent, STOP_KILL_NO_WAIT);
    timer_ensure(agent->step, 0);
}

void agent_log_msg(struct agent *agent, const char *text)
{
    output_log_msg(agent->output, text);
}

void agent_print(struct agent *agent, const char *text)
{
    output_print(agent->output, text);
}

void agent_flush(struct agent *agent)
{
    if (agent->output)
        output_flush(agent->output);
}

bool agent_is_written(const struct agent *agent)
{
    return !agent->output || output_is_written(agent->output);
}
