#include "job/leader/spawn_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/exit_status.h"
#include "base/job_limits.h"
#include "base/timer.h"
#include "job/leader/pending.h"
#include "job/proto/world_spec.h"

/* How long a request waits for free CPUs.  MPI_Comm_disconnect returns in a
 * parent before its children have exited, and the parent may at once spawn
 * others onto their CPUs. */
static const double cpu_wait_seconds = 2;

struct queued_spawn {
    struct rpc_id id;
    struct spawn_request spawn;
    char *parent;        /* the parent rank's name, for messages */
    const char *sandbox; /* the parent's scratch directory; borrowed */
    STAILQ_ENTRY(queued_spawn) entry;
};

struct spawn_queue {
    struct spawn_queue_config config;
    STAILQ_HEAD(, queued_spawn) requests; /* the first is being served */
    int last_world;
    struct timer *step;
    struct timer *cpu_wait;
    bool has_cpu_wait_expired;
    /* These describe the new world while the slots prepare it. */
    struct plan *plan;
    struct placement *placement;
    struct pending *pending;
};

static void spawn_queue_finish(struct spawn_queue *queue, int status,
                               const struct buf *reply)
{
    struct queued_spawn *queued = STAILQ_FIRST(&queue->requests);

    STAILQ_REMOVE_HEAD(&queue->requests, entry);
    rpc_reply(queue->config.rpc, queued->id, status, reply);
    spawn_request_release(&queued->spawn);
    free(queued->parent);
    free(queued);
    placement_destroy(queue->placement);
    plan_destroy(queue->plan);
    queue->placement = NULL;
    queue->plan = NULL;
    queue->has_cpu_wait_expired = false;
    timer_stop(queue->cpu_wait);
    timer_ensure(queue->step, 0);
}

static void spawn_queue_refuse(struct spawn_queue *queue,
                               const struct error *error)
{
    report_failed_spawn(queue->config.report,
                        STAILQ_FIRST(&queue->requests)->parent, error);
    spawn_queue_finish(queue, error->status, NULL);
}

static void spawn_queue_send_world(struct spawn_queue *queue,
                                   struct running_worlds running,
                                   const struct rank_map *rank_map)
{
    const struct placement *first = running.items[0].placement;
    const struct queued_spawn *queued = STAILQ_FIRST(&queue->requests);
    struct message *message = message_create(CHANNEL_JOB, JOB_WORLD, LANE_BULK);

    queue->plan = plan_create_from_map(first->plan, ++queue->last_world,
                                       rank_map, first->counts.cpus_per_rank);
    queue->placement = free_cpus_place(running, queue->plan);

    pending_reset(queue->pending, NULL);
    world_spec_pack_spawned(&queued->spawn, queued->sandbox, rank_map,
                            queue->placement, &message->body);
    mesh_send(queue->config.mesh, MESSAGE_TO_ALL, message);
}

static bool apps_would_fit_beside_first(const struct apps *apps,
                                        struct running_worlds running)
{
    struct rank_map rank_map;
    struct error error;
    int rc = free_cpus_map((struct running_worlds){running.items, 1}, apps,
                           &rank_map, &error);

    rank_map_release(&rank_map);
    return rc == 0;
}

static void step_cb(void *arg)
{
    struct spawn_queue *queue = arg;
    const struct queued_spawn *queued = STAILQ_FIRST(&queue->requests);
    struct rank_map rank_map = {0};
    struct error error;

    if (!queued || queue->plan)
        return;
    struct running_worlds running =
        world_monitor_list_running_worlds(queue->config.world_monitor);
    if (queue->last_world == WORLDS_MAX - 1) {
        error_set(&error, "a job may start no more than %d worlds", WORLDS_MAX);
        spawn_queue_refuse(queue, &error);
    } else if (free_cpus_map(running, &queued->spawn.apps, &rank_map, &error) ==
               0) {
        spawn_queue_send_world(queue, running, &rank_map);
    } else if (!queue->has_cpu_wait_expired &&
               apps_would_fit_beside_first(&queued->spawn.apps, running)) {
        timer_ensure(queue->cpu_wait, cpu_wait_seconds);
    } else {
        spawn_queue_refuse(queue, &error);
    }
    rank_map_release(&rank_map);
}

static void cpu_wait_cb(void *arg)
{
    struct spawn_queue *queue = arg;

    queue->has_cpu_wait_expired = true;
    step_cb(queue);
}

/* Return whether the parent waits for the children to connect.  Open MPI and
 * the MPICH family both pass the children a port name for that. */
static bool spawn_is_awaited(const struct spawn_request *spawn)
{
    const char *port =
        strv_getenv(&spawn->apps.items[0].exports, "OMPI_PARENT_PORT");

    return (port && port[0]) ||
           strv_getenv(&spawn->kvs_entries, "PARENT_ROOT_PORT_NAME");
}

static void spawn_queue_start(struct spawn_queue *queue)
{
    struct buf reply = {0};

    buf_pack_int(&reply, queue->plan->world);
    world_monitor_start_spawned(
        queue->config.world_monitor, queue->plan, queue->placement,
        spawn_is_awaited(&STAILQ_FIRST(&queue->requests)->spawn));
    queue->plan = NULL;
    queue->placement = NULL;
    spawn_queue_finish(queue, 0, &reply);
    buf_release(&reply);
}

void spawn_queue_on_world_ready(struct spawn_queue *queue, int slot,
                                const struct fault *fault)
{
    if (!queue->plan || fault->world != queue->plan->world)
        return;
    /* Fail at once: the client slots of a failed server would never reply. */
    if (fault->kind != FAULT_NONE) {
        protocol_send_int(queue->config.mesh, MESSAGE_TO_ALL, JOB_WORLD_END,
                          fault->world);
        spawn_queue_refuse(queue, &fault->error);
    } else if (pending_remove(queue->pending, slot)) {
        spawn_queue_start(queue);
    }
}

void spawn_queue_note_free_cpus(struct spawn_queue *queue)
{
    if (!STAILQ_EMPTY(&queue->requests))
        timer_ensure(queue->step, 0);
}

static int spawn_request_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct spawn_queue *queue = arg;
    struct spawn_request spawn = {0};

    spawn_request_unpack(&spawn, request);
    const struct plan *plan =
        world_monitor_plan_of(queue->config.world_monitor, spawn.parent_world);
    if (!reader_finished(request) || !plan ||
        spawn.parent_rank >= plan->rank_count) {
        spawn_request_release(&spawn);
        if (!reader_finished(request))
            return -1;
        rpc_reply(queue->config.rpc, id, STATUS_LAUNCH_FAILED, NULL);
        return 0;
    }
    spawn_request_resolve_localhost(
        &spawn, plan_slot_of(plan, spawn.parent_rank)->inventory->host);
    struct queued_spawn *queued = xcalloc(1, sizeof(*queued));
    *queued = (struct queued_spawn){
        .id = id,
        .spawn = spawn,
        .parent = plan_name_rank(plan, spawn.parent_rank),
        .sandbox = plan_slot_of(plan, spawn.parent_rank)->inventory->sandbox};
    STAILQ_INSERT_TAIL(&queue->requests, queued, entry);
    timer_ensure(queue->step, 0);
    return 0;
}

struct spawn_queue *spawn_queue_create(const struct spawn_queue_config *config)
{
    struct spawn_queue *queue = xcalloc(1, sizeof(*queue));

    queue->config = *config;
    queue->step = timer_create_oneshot(config->loop, step_cb, queue);
    queue->cpu_wait = timer_create_oneshot(config->loop, cpu_wait_cb, queue);
    queue->pending = pending_create(mesh_slot_count(config->mesh));
    STAILQ_INIT(&queue->requests);
    rpc_register(config->rpc, RPC_SPAWN, spawn_request_cb, queue);
    return queue;
}

void spawn_queue_destroy(struct spawn_queue *queue)
{
    if (!queue)
        return;
    rpc_register(queue->config.rpc, RPC_SPAWN, NULL, NULL);
    while (!STAILQ_EMPTY(&queue->requests))
        spawn_queue_finish(queue, STATUS_LAUNCH_FAILED, NULL);
    timer_destroy(queue->step);
    timer_destroy(queue->cpu_wait);
    pending_destroy(queue->pending);
    free(queue);
}
