#include "job/agent/status_service.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/timer.h"
#include "host/process_usage.h"
#include "io/output_tail.h"
#include "job/proto/protocol.h"
#include "job/proto/rank_status.h"
#include "job/proto/slot_status.h"

static const double watch_seconds = 0.25;

/* The kernel counts CPU time in ticks of 10 ms, so an idle rank may get one or
 * two. */
static const double computing_cpu_seconds = 0.035;

struct status_service {
    const struct agent_context *context;
    const struct world_table *world_table;
    script_pid_f script_pid;
    void *arg;
    LIST_HEAD(, status_request) requests;
};

struct status_request {
    const struct status_service *service;
    struct rpc_id id;
    struct timer *pause;
    struct slot_status status;
    bool has_script;
    struct pids pids; /* of the status's ranks that are running, in order */
    struct process_usage *before;
    struct process_usage *after;
    LIST_ENTRY(status_request) entry;
};

static void request_destroy(struct status_request *request)
{
    LIST_REMOVE(request, entry);
    timer_destroy(request->pause);
    slot_status_release(&request->status);
    pids_release(&request->pids);
    free(request->before);
    free(request->after);
    free(request);
}

/* On a crowded host, a rank that computes may get no CPU time for a while. */
static enum rank_activity activity_between(const struct process_usage *before,
                                           const struct process_usage *after)
{
    if (before->is_stopped && after->is_stopped)
        return ACTIVITY_STOPPED;
    if (after->cpu_seconds - before->cpu_seconds > computing_cpu_seconds ||
        (before->is_runnable && after->is_runnable))
        return ACTIVITY_COMPUTING;
    return before->is_blocked && after->is_blocked ? ACTIVITY_BLOCKED
                                                   : ACTIVITY_IDLE;
}

static void measure_before_cb(void *arg)
{
    struct status_request *request = arg;

    process_usage_measure(&request->pids, request->before);
}

static void measured_before_cb(void *arg)
{
    const struct status_request *request = arg;

    timer_start(request->pause, request->pids.count > 0 ? watch_seconds : 0);
}

static void measure_after_cb(void *arg)
{
    struct status_request *request = arg;
    struct output_tail tail = {0};

    process_usage_measure(&request->pids, request->after);
    if (request->has_script)
        output_tail_read(&tail, STDOUT_FILENO);
    output_tail_list(&tail, &request->status.script_output);
}

static void measured_after_cb(void *arg)
{
    struct status_request *request = arg;
    const struct process_usage *before = request->before;
    const struct process_usage *after = request->after;
    struct buf reply = {0};

    for (size_t i = 0; i < request->status.rank_count; i++) {
        struct rank_sample *rank = &request->status.ranks[i];

        if (rank->activity != ACTIVITY_UNKNOWN)
            continue;
        rank->activity = activity_between(before, after);
        /* A rank that has just exited has no CPU time any more. */
        rank->cpu_milliseconds =
            (int64_t)(MAX(before->cpu_seconds, after->cpu_seconds) * 1000 +
                      0.5);
        rank->memory_bytes = (int64_t)after->memory_bytes;
        before++;
        after++;
    }
    slot_status_pack(&request->status, &reply);
    rpc_reply(request->service->context->rpc, request->id, 0, &reply);
    buf_release(&reply);
    request_destroy(request);
}

static void pause_cb(void *arg)
{
    struct status_request *request = arg;

    worker_submit(request->service->context->worker, measure_after_cb,
                  measured_after_cb, request);
}

static void request_add_rank(struct status_request *request, int world,
                             int rank, const struct task *task)
{
    struct rank_sample *sample = slot_status_add_rank(&request->status);

    *sample =
        (struct rank_sample){.world = world, .rank = rank, .pid = task->pid};
    if (task->is_reaped) {
        sample->activity = ACTIVITY_EXITED;
        sample->wait_status = task->wait_status;
    } else if (!task->pid) {
        sample->activity = ACTIVITY_NOT_STARTED;
    } else {
        pids_add(&request->pids, task->pid);
    }
}

static void request_add_world(struct status_request *request,
                              const struct world *world)
{
    const struct plan_slot *own = &world->plan->slots[world->slot];

    if (own->island < 0)
        return;
    for (int i = 0; i < own->rank_count; i++)
        request_add_rank(request, world->plan->world, own->ranks[i],
                         &world->tasks[i]);
    struct fence_sample *fence = slot_status_add_fence(&request->status);
    fence->world = world->plan->world;
    rank_status_pack(world, &fence->packed);
}

static int slot_status_cb(struct rpc_id id, struct reader *body, void *arg)
{
    struct status_service *service = arg;
    const struct agent_context *context = service->context;
    const struct task script = {.pid = service->script_pid(service->arg)};
    const struct world *world = NULL;

    if (!reader_finished(body))
        return -1;
    struct status_request *request = xcalloc(1, sizeof(*request));
    *request = (struct status_request){
        .service = service,
        .id = id,
        .pause = timer_create_oneshot(context->loop, pause_cb, request),
        .status.memory_limit = (int64_t)context->slot->memory_limit,
        .has_script = script.pid != 0,
    };
    LIST_INSERT_HEAD(&service->requests, request, entry);
    if (script.pid)
        request_add_rank(request, MAIN_WORLD, 0, &script);
    TAILQ_FOREACH (world, &service->world_table->worlds, entry)
        request_add_world(request, world);
    request->before = xcalloc(request->pids.count, sizeof(*request->before));
    request->after = xcalloc(request->pids.count, sizeof(*request->after));
    worker_submit(context->worker, measure_before_cb, measured_before_cb,
                  request);
    return 0;
}

struct status_service *
status_service_create(const struct agent_context *context,
                      const struct world_table *world_table,
                      script_pid_f script_pid, void *arg)
{
    struct status_service *service = xcalloc(1, sizeof(*service));

    *service = (struct status_service){.context = context,
                                       .world_table = world_table,
                                       .script_pid = script_pid,
                                       .arg = arg};
    rpc_register(context->rpc, RPC_SLOT_STATUS, slot_status_cb, service);
    return service;
}

void status_service_destroy(struct status_service *service)
{
    rpc_register(service->context->rpc, RPC_SLOT_STATUS, NULL, NULL);
    for (struct status_request *next = LIST_FIRST(&service->requests); next;) {
        struct status_request *request = next;

        next = LIST_NEXT(request, entry);
        request_destroy(request);
    }
    free(service);
}
