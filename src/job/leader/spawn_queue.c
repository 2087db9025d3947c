#include "job/leader/spawn_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/exit_status.h"
#include "base/timer.h"

/* MPI_Comm_disconnect returns in a parent before its children have exited, and
 * the parent may at once spawn others onto their CPUs. */
static const double free_cpus_seconds = 2;

enum { NO_WORLD = -1 };

struct queued_spawn {
    struct rpc_id id;
    struct spawn_request spawn;
    char *parent;        /* its name, for messages */
    const char *sandbox; /* the parent's; borrowed */
    STAILQ_ENTRY(queued_spawn) entry;
};

struct spawn_queue {
    struct spawn_queue_config config;
    struct world_options options;         /* of every spawned world; borrowed */
    STAILQ_HEAD(, queued_spawn) requests; /* the first is being served */
    int world;                            /* once that one has been planned */
    struct timer *next;
    struct timer *wait;
    bool has_waited;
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
    queue->world = NO_WORLD;
    queue->has_waited = false;
    timer_stop(queue->wait);
    timer_ensure(queue->next, 0);
}

void spawn_queue_refuse(struct spawn_queue *queue, const struct error *error)
{
    report_failed_spawn(queue->config.report,
                        STAILQ_FIRST(&queue->requests)->parent, error);
    spawn_queue_finish(queue, error->status, NULL);
}

void spawn_queue_note_started(struct spawn_queue *queue)
{
    struct buf reply = {0};

    buf_pack_int(&reply, queue->world);
    spawn_queue_finish(queue, 0, &reply);
    buf_release(&reply);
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

static void next_cb(void *arg)
{
    struct spawn_queue *queue = arg;
    const struct queued_spawn *queued = STAILQ_FIRST(&queue->requests);
    struct error error;

    if (!queued || queue->world != NO_WORLD)
        return;
    const struct world_request request = {.options = &queue->options,
                                          .spawn = &queued->spawn,
                                          .parent_sandbox = queued->sandbox};
    queue->world = planner_plan(queue->config.planner, &request, &error);
    if (queue->world != NO_WORLD)
        queue->config.planned(queue->world, spawn_is_awaited(&queued->spawn),
                              queue->config.arg);
    else if (!queue->has_waited &&
             planner_would_fit(queue->config.planner, &request))
        timer_ensure(queue->wait, free_cpus_seconds);
    else
        spawn_queue_refuse(queue, &error);
}

static void wait_cb(void *arg)
{
    struct spawn_queue *queue = arg;

    queue->has_waited = true;
    next_cb(queue);
}

void spawn_queue_note_free_cpus(struct spawn_queue *queue)
{
    if (!STAILQ_EMPTY(&queue->requests))
        timer_ensure(queue->next, 0);
}

void spawn_queue_put(struct spawn_queue *queue, struct rpc_id id,
                     struct spawn_request spawn)
{
    const struct planned_world *parent =
        planner_find(queue->config.planner, spawn.parent_world);
    const struct inventory *inventory =
        plan_slot_of(parent->plan, spawn.parent_rank)->inventory;
    struct queued_spawn *queued = xcalloc(1, sizeof(*queued));
    spawn_request_resolve_localhost(&spawn, inventory->host);
    *queued = (struct queued_spawn){
        .id = id,
        .spawn = spawn,
        .parent = plan_name_rank(parent->plan, spawn.parent_rank),
        .sandbox = inventory->sandbox};
    STAILQ_INSERT_TAIL(&queue->requests, queued, entry);
    timer_ensure(queue->next, 0);
}

/* A spawn says how many ranks it wants, and inherits the other options. */
static struct world_options
options_for_spawns(const struct spawn_queue_config *config)
{
    const struct world_options *inherited = config->options;
    const struct rank_request *counts = &inherited->plan.counts;

    return (struct world_options){
        .plan.counts = {.cpus_per_rank = counts->cpus_per_rank,
                        .oversubscribe = counts->oversubscribe,
                        .batch = counts->batch},
        .placement = planner_find(config->planner, config->main_world)
                         ->placement->request,
        .exports = inherited->exports,
        .directory = inherited->directory,
        .keep_going = inherited->keep_going,
        .buffering = inherited->buffering,
        .changes = inherited->changes,
        .limits = inherited->limits,
    };
}

struct spawn_queue *spawn_queue_create(const struct spawn_queue_config *config)
{
    struct spawn_queue *queue = xcalloc(1, sizeof(*queue));

    queue->config = *config;
    queue->options = options_for_spawns(config);
    queue->world = NO_WORLD;
    queue->next = timer_create_oneshot(config->loop, next_cb, queue);
    queue->wait = timer_create_oneshot(config->loop, wait_cb, queue);
    STAILQ_INIT(&queue->requests);
    return queue;
}

void spawn_queue_destroy(struct spawn_queue *queue)
{
    if (!queue)
        return;
    while (!STAILQ_EMPTY(&queue->requests))
        spawn_queue_finish(queue, STATUS_LAUNCH_FAILED, NULL);
    timer_destroy(queue->next);
    timer_destroy(queue->wait);
    free(queue);
}
