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
    LINGER_SECONDS = 1, /* for a 'tee' that a finished rank left behind */
    KILL_SECONDS = 10,  /* beyond it, a process is stuck in the kernel */
};

enum phase {
    PHASE_WAITING,   /* for the plan */
    PHASE_PREPARING, /* until the island's server is up */
    PHASE_PREPARED,  /* or failed to; the company takes the lead's orders */
    PHASE_LINGERING, /* until the ranks' pipes close */
    PHASE_KILLING,   /* until no process is left */
    PHASE_DRAINING,  /* until the output is passed on */
    PHASE_DONE,
};

struct member {
    struct member_config config;
    enum phase phase;
    struct inventory inventory;
    struct survey *survey;
    struct message *bindings; /* kept until the plan gives it meaning */
    struct world_spec *spec;
    struct output *output;
    struct company *company; /* NULL for --dry-run and --check */
    struct exam *exam;       /* for --check */
    struct timer *step;      /* runs member_advance() from the loop */
    struct timer *deadline;  /* of lingering or killing */
    bool is_overdue;
    member_f progressed;
    void *arg;
};

static void member_enter(struct member *member, enum phase phase,
                         double seconds)
{
    member->phase = phase;
    member->is_overdue = false;
    timer_stop(member->deadline);
    if (seconds > 0)
        timer_start(member->deadline, seconds);
    timer_start(member->step, 0);
}

static bool member_has_sent_output(const struct member *member)
{
    /* Slot 0 writes the others' output too, so the lead waits for that. */
    return !member->output || (output_is_drained(member->output) &&
                               (member->config.slot->index == 0 ||
                                output_is_written(member->output)));
}

static void member_clean_up(struct member *member)
{
    bool has_had_guests =
        member->company && company_has_had_guests(member->company);

    company_destroy(member->company);
    exam_destroy(member->exam);
    member->company = NULL;
    member->exam = NULL;
    survey_close(member->survey);
    /* Their ranks may still be in it, so it goes when we exit. */
    if (!has_had_guests)
        session_dir_remove(member->config.session_dir);
    if (member->output)
        output_finish(member->output);
}

static void member_check_transfer(const struct member *member)
{
    const struct slot *slot = member->config.slot;
    char *file = transfer_file_at_risk(slot->transfer);
    char *stream = transfer_clashing_stream(slot->transfer);

    if (file)
        protocol_send_notice(
            member->config.mesh, NOTICE_FILES_AT_RISK,
            "HTCondor may drop or truncate the files that slots other than 0 "
            "wrote, such as %s in slot %d; add this line to the submit file: "
            "+ParallelShutdownPolicy = \"WAIT_FOR_ALL\"",
            file, slot->index);
    if (stream)
        protocol_send_notice(
            member->config.mesh, NOTICE_STREAMS_CLASH,
            "slots 0 and %d both write to '%s', so HTCondor may overwrite this "
            "output; put $(Node) in the submit file's output and error names",
            slot->index, stream);
    free(file);
    free(stream);
}

static void member_send_ready(const struct member *member)
{
    struct message *message = message_create(CHANNEL_JOB, JOB_READY, LANE_BULK);

    if (member->company)
        company_pack_ready(member->company, &message->body);
    else if (member->exam)
        exam_pack(member->exam, &message->body);
    else
        command_pack_ready(NULL, NULL, &message->body);
    mesh_send(member->config.mesh, 0, message);
}

/* Take the next step if its time has come. */
static void member_advance(struct member *member)
{
    switch (member->phase) {
    case PHASE_PREPARING:
        if ((!member->company || company_is_ready(member->company)) &&
            (!member->exam || exam_is_done(member->exam))) {
            member_send_ready(member);
            member->phase = PHASE_PREPARED;
        }
        break;
    case PHASE_LINGERING:
        if (output_is_drained(member->output) || member->is_overdue)
            member_enter(member, PHASE_KILLING, KILL_SECONDS);
        break;
    case PHASE_KILLING:
        if (!member->company || !company_kill(member->company) ||
            member->is_overdue) {
            member_clean_up(member);
            member_enter(member, PHASE_DRAINING, 0);
        }
        break;
    case PHASE_DRAINING:
        if (member_has_sent_output(member)) {
            member_check_transfer(member);
            protocol_send(member->config.mesh, 0, JOB_CLEANED_UP);
            member_enter(member, PHASE_DONE, 0);
        }
        break;
    case PHASE_DONE:
        member->progressed(member->arg);
        break;
    default:
        break;
    }
}

static void step_cb(void *arg)
{
    member_advance(arg);
}

static void deadline_cb(void *arg)
{
    struct member *member = arg;

    member->is_overdue = true;
    member_advance(member);
}

static void part_progressed_cb(void *arg)
{
    const struct member *member = arg;

    timer_ensure(member->step, 0);
}

static void member_fail(const struct member *member, const struct error *error)
{
    struct fault fault = fault_of_slot(member->config.slot, error);

    protocol_send_fault(member->config.mesh, &fault);
}

static int member_prepare(struct member *member, struct error *error)
{
    const struct member_config *config = &member->config;

    if (config->slot->count > 1)
        watchdog_set_stop_timeout(
            config->watchdog, member->spec->settings.peer_timeout_ms / 1000.0);
    member->output = output_create(
        &(struct output_config){config->loop, config->mesh, config->rpc,
                                member->spec, part_progressed_cb, member},
        error);
    if (!member->output)
        return -1;
    if (member->spec->settings.dry_run)
        return 0;

    const struct stage stage = {
        .loop = config->loop,
        .mesh = config->mesh,
        .rpc = config->rpc,
        .slot = config->slot,
        .spec = member->spec,
        .session_dir = config->session_dir,
        .survey = member->survey,
        .watchdog = config->watchdog,
        .output = member->output,

        .progressed = part_progressed_cb,
        .arg = member,
    };
    if (member->spec->settings.check)
        member->exam = exam_create(&stage);
    else
        member->company = company_create(&stage, error);
    return member->company || member->exam ? 0 : -1;
}

static int member_on_survey(struct member *member, struct reader *reader)
{
    struct error error;

    if (survey_read(member->survey, reader) < 0)
        return -1;
    if (survey_take(member->survey, &error) < 0)
        member_fail(member, &error);
    return 0;
}

static int member_on_plan(struct member *member, struct reader *reader)
{
    const struct slot *slot = member->config.slot;
    struct error error;

    if (!member->bindings || member->spec)
        return -1;
    survey_close(member->survey);
    struct reader bindings = message_reader(member->bindings);
    member->spec = world_spec_unpack(reader, &member->inventory,
                                     &member->config.config->apps, slot->index,
                                     slot->count);
    if (!member->spec ||
        world_spec_add_bindings(member->spec, slot->index, &bindings) < 0)
        return -1;
    if (member_prepare(member, &error) < 0) {
        member->phase = PHASE_PREPARED;
        member_fail(member, &error);
    } else {
        member_enter(member, PHASE_PREPARING, 0);
    }
    return 0;
}

/* SURVEY, SOUND, BINDINGS and PLAN. */
static int member_on_groundwork(struct member *member, struct message *message)
{
    struct reader reader = message_reader(message);

    /* A STOP may have overtaken it. */
    if (member->phase != PHASE_WAITING)
        return 0;
    if (message->kind == JOB_DISCOVER)
        return member_on_survey(member, &reader);
    if (message->kind == JOB_NET_TEST)
        return survey_sound(member->survey, &reader);
    if (message->kind == JOB_PLAN)
        return member_on_plan(member, &reader);
    if (member->bindings)
        return -1;
    member->bindings = message_ref(message);
    return 0;
}

static void member_stop(struct member *member, enum stop_mode mode)
{
    if (mode == STOP_KILL_NO_WAIT && member->output)
        output_set_deadline(member->output);
    if (mode == STOP_NORMAL && member->phase == PHASE_PREPARED)
        member_enter(member, PHASE_LINGERING, LINGER_SECONDS);
    else if (member->phase < PHASE_KILLING)
        member_enter(member, PHASE_KILLING, KILL_SECONDS);
}

int member_receive(struct member *member, struct message *message)
{
    struct reader reader = message_reader(message);

    if (message->kind <= JOB_PLAN)
        return member_on_groundwork(member, message);
    if (message->kind != JOB_STOP)
        return member->phase == PHASE_PREPARED && member->company
                   ? company_receive(member->company, message)
                   : 0;
    member_stop(member, (enum stop_mode)reader_int(&reader, STOP_NORMAL,
                                                   STOP_KILL_NO_WAIT));
    return reader.failed ? -1 : 0;
}

static char *path_describe(const char *path)
{
    char *resolved = realpath(path, NULL);

    return resolved ? resolved : xstrdup(".");
}

static struct inventory inventory_take(const struct slot *slot,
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

struct member *member_create(const struct member_config *config,
                             member_f progressed, void *arg)
{
    struct member *member = xcalloc(1, sizeof(*member));

    member->config = *config;
    member->inventory = inventory_take(config->slot, config->config);
    member->survey = survey_create(config->loop, config->mesh, config->slot);
    member->step = timer_create_oneshot(config->loop, step_cb, member);
    member->deadline = timer_create_oneshot(config->loop, deadline_cb, member);
    member->progressed = progressed;
    member->arg = arg;
    return member;
}

void member_destroy(struct member *member)
{
    if (!member)
        return;
    company_destroy(member->company);
    exam_destroy(member->exam);
    output_destroy(member->output);
    world_spec_destroy(member->spec);
    if (member->bindings)
        message_unref(member->bindings);
    survey_destroy(member->survey);
    inventory_release(&member->inventory);
    timer_destroy(member->step);
    timer_destroy(member->deadline);
    free(member);
}

/* Other slots of the host will try the doorway.  If it cannot be made they find
 * it shut, and this slot says why when it needs the workspace itself. */
static void member_introduce(const struct member *member, struct buf *out)
{
    const struct apps *apps = &member->config.config->apps;
    struct ns_ids ids = ns_ids_read_own();
    struct island_dirs island_dirs = island_dirs_of(member->config.session_dir);
    struct error ignored;

    if (member->config.slot->count > 1)
        session_dir_make(member->config.session_dir, &ignored);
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

void member_join(struct member *member, const struct error *config_error,
                 int reads)
{
    const struct fault fault = {.kind = config_error->status ? FAULT_PRIMARY
                                                             : FAULT_NONE,
                                .error = *config_error};
    struct message *message =
        message_create(CHANNEL_JOB, JOB_JOIN, LANE_URGENT);

    fault_pack(&fault, &message->body);
    buf_pack_int(&message->body, reads);
    member_introduce(member, &message->body);
    inventory_pack(&member->inventory, true, &message->body);
    mesh_send(member->config.mesh, 0, message);
}

void member_reap(struct member *member)
{
    if (member->company)
        company_reap(member->company);
    timer_ensure(member->step, 0);
}

void member_abandon(struct member *member)
{
    if (member->output)
        output_cut_off(member->output);
    member_stop(member, STOP_KILL_NO_WAIT);
    timer_ensure(member->step, 0);
}

void member_say(struct member *member, const char *text)
{
    output_say(member->output, text);
}

void member_print(struct member *member, const char *text)
{
    output_print(member->output, text);
}

void member_flush(struct member *member)
{
    if (member->output)
        output_flush(member->output);
}

bool member_is_written(const struct member *member)
{
    return !member->output || output_is_written(member->output);
}
