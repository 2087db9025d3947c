#include "job/leader/spawn_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/exit_status.h"
#include "base/job_limits.h"
#include "base/timer.h"
#include "job/leader/pending.h"

/* A parent is let go by MPI_Comm_disconnect before its children have exited,
 * and may at once spawn others into their place. */
static const double vacancy_seconds = 2;

struct wish {
    struct rpc_id id;
    struct spawn_request spawn;
    char *parent;        /* in words */
    const char *sandbox; /* the parent's; borrowed */
    STAILQ_ENTRY(wish) entry;
};

struct spawner {
    struct spawner_config config;
    STAILQ_HEAD(, wish) wishes; /* the first is in hand */
    int last_world;
    struct timer *step;
    struct timer *patience;
    bool is_impatient;
    /* While the slots prepare. */
    struct plan *plan;
    struct placement *placement;
    struct roll *roll;
};

static void spawner_finish(struct spawner *spawner, int status,
                           const struct buf *reply)
{
    struct wish *wish = STAILQ_FIRST(&spawner->wishes);

    STAILQ_REMOVE_HEAD(&spawner->wishes, entry);
    rpc_reply(spawner->config.rpc, wish->id, status, reply);
    spawn_request_release(&wish->spawn);
    free(wish->parent);
    free(wish);
    placement_destroy(spawner->placement);
    plan_destroy(spawner->plan);
    spawner->placement = NULL;
    spawner->plan = NULL;
    spawner->is_impatient = false;
    timer_stop(spawner->patience);
    timer_ensure(spawner->step, 0);
}

static void spawner_refuse(struct spawner *spawner, const struct error *error)
{
    report_failed_spawn(spawner->config.report,
                        STAILQ_FIRST(&spawner->wishes)->parent, error);
    spawner_finish(spawner, error->status, NULL);
}

static void spawner_announce(struct spawner *spawner,
                             struct running_worlds running_worlds,
                             const struct rank_map *rank_map)
{
    const struct placement *first = running_worlds.items[0].placement;
    const struct wish *wish = STAILQ_FIRST(&spawner->wishes);
    struct message *message = message_create(CHANNEL_JOB, JOB_WORLD, LANE_BULK);

    spawner->plan = plan_create_from_map(first->plan, ++spawner->last_world,
                                         rank_map, first->counts.cpus_per_rank);
    spawner->placement = free_cpus_place(running_worlds, spawner->plan);

    roll_call(spawner->roll, NULL);
    world_spec_pack_spawned(&wish->spawn, wish->sandbox, rank_map,
                            spawner->placement, &message->body);
    mesh_send(spawner->config.mesh, MESSAGE_TO_ALL, message);
}

static bool apps_would_fit_beside_first(const struct apps *apps,
                                        struct running_worlds running_worlds)
{
    struct rank_map rank_map;
    struct error error;
    int rc = free_cpus_map((struct running_worlds){running_worlds.items, 1},
                           apps, &rank_map, &error);

    rank_map_release(&rank_map);
    return rc == 0;
}

static void step_cb(void *arg)
{
    struct spawner *spawner = arg;
    const struct wish *wish = STAILQ_FIRST(&spawner->wishes);
    struct rank_map rank_map = {0};
    struct error error;

    if (!wish || spawner->plan)
        return;
    struct running_worlds running_worlds =
        ledger_list_running_worlds(spawner->config.ledger);
    if (spawner->last_world == WORLDS_MAX - 1) {
        error_set(&error, "a job may start no more than %d worlds", WORLDS_MAX);
        spawner_refuse(spawner, &error);
    } else if (free_cpus_map(running_worlds, &wish->spawn.apps, &rank_map,
                             &error) == 0) {
        spawner_announce(spawner, running_worlds, &rank_map);
    } else if (!spawner->is_impatient &&
               apps_would_fit_beside_first(&wish->spawn.apps, running_worlds)) {
        timer_ensure(spawner->patience, vacancy_seconds);
    } else {
        spawner_refuse(spawner, &error);
    }
    rank_map_release(&rank_map);
}

static void patience_cb(void *arg)
{
    struct spawner *spawner = arg;

    spawner->is_impatient = true;
    step_cb(spawner);
}

/* Both MPI families tell the children where to call back. */
static bool spawn_is_awaited(const struct spawn_request *spawn)
{
    const char *port =
        strv_getenv(&spawn->apps.items[0].exports, "OMPI_PARENT_PORT");

    return (port && port[0]) ||
           strv_getenv(&spawn->kvs_entries, "PARENT_ROOT_PORT_NAME");
}

static void spawner_start(struct spawner *spawner)
{
    struct buf reply = {0};

    buf_pack_int(&reply, spawner->plan->world);
    ledger_start_spawned(
        spawner->config.ledger, spawner->plan, spawner->placement,
        spawn_is_awaited(&STAILQ_FIRST(&spawner->wishes)->spawn));
    spawner->plan = NULL;
    spawner->placement = NULL;
    spawner_finish(spawner, 0, &reply);
    buf_release(&reply);
}

void spawner_on_prepared(struct spawner *spawner, int slot,
                         const struct fault *fault)
{
    if (!spawner->plan || fault->world != spawner->plan->world)
        return;
    /* The guests of a server that has failed would never answer. */
    if (fault->kind != FAULT_NONE) {
        protocol_send_int(spawner->config.mesh, MESSAGE_TO_ALL, JOB_WORLD_END,
                          fault->world);
        spawner_refuse(spawner, &fault->error);
    } else if (roll_answer(spawner->roll, slot)) {
        spawner_start(spawner);
    }
}

void spawner_note_vacancy(struct spawner *spawner)
{
    if (!STAILQ_EMPTY(&spawner->wishes))
        timer_ensure(spawner->step, 0);
}

static int wish_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct spawner *spawner = arg;
    struct spawn_request spawn = {0};

    spawn_request_unpack(&spawn, request);
    const struct plan *plan =
        ledger_plan_of(spawner->config.ledger, spawn.parent_world);
    if (!reader_finished(request) || !plan ||
        spawn.parent_rank >= plan->rank_count) {
        spawn_request_release(&spawn);
        if (!reader_finished(request))
            return -1;
        rpc_reply(spawner->config.rpc, id, STATUS_LAUNCH_FAILED, NULL);
        return 0;
    }
    spawn_request_resolve_localhost(
        &spawn, plan_slot_of(plan, spawn.parent_rank)->inventory->host);
    struct wish *wish = xcalloc(1, sizeof(*wish));
    *wish = (struct wish){
        .id = id,
        .spawn = spawn,
        .parent = plan_name_rank(plan, spawn.parent_rank),
        .sandbox = plan_slot_of(plan, spawn.parent_rank)->inventory->sandbox};
    STAILQ_INSERT_TAIL(&spawner->wishes, wish, entry);
    timer_ensure(spawner->step, 0);
    return 0;
}

struct spawner *spawner_create(const struct spawner_config *config)
{
    struct spawner *spawner = xcalloc(1, sizeof(*spawner));

    spawner->config = *config;
    spawner->step = timer_create_oneshot(config->loop, step_cb, spawner);
    spawner->patience =
        timer_create_oneshot(config->loop, patience_cb, spawner);
    spawner->roll = roll_create(mesh_slot_count(config->mesh));
    STAILQ_INIT(&spawner->wishes);
    rpc_register(config->rpc, RPC_SPAWN, wish_cb, spawner);
    return spawner;
}

void spawner_destroy(struct spawner *spawner)
{
    if (!spawner)
        return;
    rpc_register(spawner->config.rpc, RPC_SPAWN, NULL, NULL);
    while (!STAILQ_EMPTY(&spawner->wishes))
        spawner_finish(spawner, STATUS_LAUNCH_FAILED, NULL);
    timer_destroy(spawner->step);
    timer_destroy(spawner->patience);
    roll_destroy(spawner->roll);
    free(spawner);
}
