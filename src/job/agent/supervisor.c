#include "job/agent/supervisor.h"

#include <signal.h>
#include <stdlib.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "base/timer.h"
#include "host/topology.h"
#include "job/agent/local_world.h"
#include "job/proto/protocol.h"

enum standing {
    STANDING_PREPARING,
    STANDING_PREPARED,
    STANDING_RUNNING,
    STANDING_IDLE
};

/* One world. */
struct part {
    struct world_spec *spec; /* NULL for the first, whose is the stage's */
    struct crew *crew;       /* NULL if it could not be prepared */
    int world;
    enum standing standing;
    TAILQ_ENTRY(part) entry;
};

struct company {
    struct stage stage;
    struct world_table *world_table;
    struct children *children;
    struct server *server;    /* NULL until a world has an island here */
    TAILQ_HEAD(, part) parts; /* oldest first */
    struct timer *step;
    bool has_had_guests;
    bool is_terminating;
    bool is_killed;
};

static struct part *company_find(const struct company *company, int world)
{
    struct part *part = TAILQ_FIRST(&company->parts);

    while (part && part->world != world)
        part = TAILQ_NEXT(part, entry);
    return part;
}

/* NULL if it has been retired, or never came to be. */
static struct crew *company_read_crew(const struct company *company,
                                      struct reader *reader)
{
    const struct part *part =
        company_find(company, reader_int(reader, 0, INT32_MAX));

    return part && !reader->failed ? part->crew : NULL;
}

/* ERROR is NULL for success. */
static void company_send_prepared(const struct company *company,
                                  struct part *part, const struct error *error)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_WORLD_READY, LANE_URGENT);
    struct fault fault =
        error ? fault_of_slot(company->stage.slot, error) : (struct fault){0};

    fault.world = part->world;
    fault_pack(&fault, &message->body);
    mesh_send(company->stage.mesh, 0, message);
    part->standing = STANDING_PREPARED;
}

static void step_cb(void *arg)
{
    const struct company *company = arg;
    struct part *part = NULL;

    TAILQ_FOREACH (part, &company->parts, entry) {
        if (part->standing == STANDING_PREPARING && crew_is_ready(part->crew)) {
            company_send_prepared(company, part, NULL);
        } else if (part->standing == STANDING_RUNNING && !company->is_killed &&
                   crew_is_idle(part->crew, company->is_terminating)) {
            protocol_send_int(company->stage.mesh, 0, JOB_RANKS_EXITED,
                              part->world);
            part->standing = STANDING_IDLE;
        }
    }
    company->stage.progressed(company->stage.arg);
}

static void crew_progressed_cb(void *arg)
{
    const struct company *company = arg;

    timer_ensure(company->step, 0);
}

/* For CREW, which is new and needs one.  It learns of the older worlds too. */
static int company_start_server(struct company *company,
                                const struct crew *crew, struct error *error)
{
    struct server_config config = {
        .world_table = company->world_table,
        .topology = survey_yield_topology(company->stage.survey, error),
        .key_scope = company->stage.spec->settings.rank_keys,
    };
    const struct part *part = NULL;

    if (!config.topology)
        return -1;
    crew_furnish_server(crew, &config);
    company->server = server_create(&config, error);
    TAILQ_FOREACH (part, &company->parts, entry) {
        if (!company->server ||
            (part->crew && part->crew != crew &&
             crew_meet_server(part->crew, company->server, error) < 0))
            return -1;
    }
    return 0;
}

static int company_prepare(struct company *company, struct part *part,
                           struct error *error)
{
    const struct world_spec *spec =
        part->spec ? part->spec : company->stage.spec;
    int index = company->stage.slot->index;
    const struct plan_island *served = plan_served_by(spec->plan, index);

    company->has_had_guests |=
        served && served->rank_count > spec->plan->slots[index].rank_count;
    part->crew = crew_create(
        &(struct crew_config){&company->stage, spec, company->world_table,
                              company->children, crew_progressed_cb, company},
        error);
    if (!part->crew ||
        (served && !company->server &&
         company_start_server(company, part->crew, error) < 0) ||
        (company->server &&
         crew_meet_server(part->crew, company->server, error) < 0))
        return -1;
    return crew_open(part->crew, error);
}

/* Takes SPEC, which is NULL for the first world. */
static struct part *company_add(struct company *company,
                                struct world_spec *spec)
{
    struct part *part = xcalloc(1, sizeof(*part));

    part->spec = spec;
    part->world = spec ? spec->plan->world : 0;
    part->standing = spec ? STANDING_PREPARING : STANDING_PREPARED;
    TAILQ_INSERT_TAIL(&company->parts, part, entry);
    return part;
}

static void company_remove(struct company *company, struct part *part)
{
    TAILQ_REMOVE(&company->parts, part, entry);
    crew_destroy(part->crew);
    world_spec_destroy(part->spec);
    free(part);
}

static int company_on_world(struct company *company, struct reader *reader)
{
    struct world_spec *spec = world_spec_unpack_spawned(
        company->stage.spec, company->stage.slot->index, reader);
    struct error error;

    if (!spec)
        return -1;
    struct part *part = company_add(company, spec);
    if (company_prepare(company, part, &error) < 0)
        company_send_prepared(company, part, &error);
    timer_ensure(company->step, 0);
    return 0;
}

static void company_start(const struct company *company, struct part *part)
{
    struct error error;

    if (!part || !part->crew || part->standing != STANDING_PREPARED)
        return;
    part->standing = STANDING_RUNNING;
    if (crew_start(part->crew, &error) < 0) {
        struct fault fault = fault_of_slot(company->stage.slot, &error);

        protocol_send_fault(company->stage.mesh, &fault);
    }
    timer_ensure(company->step, 0);
}

static void company_retire(struct company *company, struct part *part)
{
    if (part && part->standing != STANDING_RUNNING)
        company_remove(company, part);
}

static void company_signal(struct company *company, struct reader *reader)
{
    int signo = reader_int(reader, 0, NSIG - 1);

    company->is_terminating |= signals_is_terminating(signo);
    if (!reader_bool(reader))
        children_signal(company->children, signo);
}

int company_receive(struct company *company, const struct message *message)
{
    struct reader reader = message_reader(message);
    struct crew *crew = NULL;

    if (company->is_killed)
        return 0;
    if (message->kind == JOB_WORLD)
        return company_on_world(company, &reader);
    if (message->kind == JOB_START)
        company_start(company,
                      company_find(company, reader_int(&reader, 0, INT32_MAX)));
    else if (message->kind == JOB_WORLD_END)
        company_retire(
            company, company_find(company, reader_int(&reader, 1, INT32_MAX)));
    else if (message->kind == JOB_SIGNAL)
        company_signal(company, &reader);
    else if ((crew = company_read_crew(company, &reader)))
        crew_obey(crew, (enum job_kind)message->kind, &reader);
    return reader.failed ? -1 : 0;
}

static int island_message_cb(struct message *message, void *arg)
{
    struct reader reader = message_reader(message);
    const struct crew *crew = company_read_crew(arg, &reader);

    if (crew)
        return crew_receive(crew, message, &reader);
    return reader.failed ? -1 : 0;
}

static int event_message_cb(struct message *message, void *arg)
{
    const struct company *company = arg;

    return server_receive_event(company->server, company->stage.mesh, message);
}

struct company *company_create(const struct stage *stage, struct error *error)
{
    const struct settings *settings = &stage->spec->settings;
    struct company *company = xcalloc(1, sizeof(*company));

    company->stage = *stage;
    company->world_table = world_table_create(&(struct world_table_config){
        stage->loop, stage->mesh, stage->rpc,
        settings->local_output ? stage->slot->index : 0, settings->verbose});
    company->children = children_create(stage->watchdog);
    company->step = timer_create_oneshot(stage->loop, step_cb, company);
    TAILQ_INIT(&company->parts);
    mesh_subscribe(stage->mesh, CHANNEL_ISLAND, island_message_cb, company);
    mesh_subscribe(stage->mesh, CHANNEL_EVENT, event_message_cb, company);
    if (company_prepare(company, company_add(company, NULL), error) < 0) {
        company_destroy(company);
        return NULL;
    }
    return company;
}

void company_destroy(struct company *company)
{
    if (!company)
        return;
    mesh_subscribe(company->stage.mesh, CHANNEL_ISLAND, NULL, NULL);
    mesh_subscribe(company->stage.mesh, CHANNEL_EVENT, NULL, NULL);
    server_close(company->server);
    for (struct part *next = TAILQ_FIRST(&company->parts); next;) {
        struct part *part = next;

        next = TAILQ_NEXT(part, entry);
        company_remove(company, part);
    }
    children_destroy(company->children);
    world_table_destroy(company->world_table);
    timer_destroy(company->step);
    free(company);
}

bool company_is_ready(const struct company *company)
{
    return crew_is_ready(TAILQ_FIRST(&company->parts)->crew);
}

void company_pack_ready(const struct company *company, struct buf *out)
{
    crew_pack_ready(TAILQ_FIRST(&company->parts)->crew, out);
}

void company_reap(struct company *company)
{
    children_reap(company->children);
    timer_ensure(company->step, 0);
}

bool company_has_had_guests(const struct company *company)
{
    return company->has_had_guests;
}

static void company_each_crew(const struct company *company,
                              void (*visit)(struct crew *crew))
{
    const struct part *part = NULL;

    TAILQ_FOREACH (part, &company->parts, entry) {
        if (part->crew)
            visit(part->crew);
    }
}

bool company_kill(struct company *company)
{
    if (!company->is_killed) {
        company_each_crew(company, crew_give_up);
        children_reap(company->children);
        company_each_crew(company, crew_expect_kill);
    }
    company->is_killed = true;
    return children_kill(company->children);
}
