#include "job/agent/stack_service.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "base/timer.h"
#include "job/proto/protocol.h"
#include "stack/collector.h"

/* A child must give up on its own children before its parent gives up on it. */
enum { LEVEL_MILLISECONDS = 250 };

struct stack_service {
    const struct world_table *world_table;
    script_pid_f script_pid;
    void *arg;
    LIST_HEAD(, stack_request) requests;
};

struct stack_request {
    const struct world_table_config *config;
    struct rpc_id id;
    struct stack_set *set;
    struct collector *collector;
    struct timer *finish;
    int missing_count; /* of the collector and the children */
    LIST_ENTRY(stack_request) entry;
};

static void request_destroy(struct stack_request *request)
{
    LIST_REMOVE(request, entry);
    rpc_cancel(request->config->rpc, request);
    timer_destroy(request->finish);
    collector_destroy(request->collector);
    stack_set_destroy(request->set);
    free(request);
}

static void finish_cb(void *arg)
{
    struct stack_request *request = arg;
    struct buf reply = {0};

    stack_set_pack(request->set, &reply);
    rpc_reply(request->config->rpc, request->id, 0, &reply);
    buf_release(&reply);
    request_destroy(request);
}

/* Return whether STACKS is well formed. */
static bool request_add_part(struct stack_request *request,
                             struct reader *stacks)
{
    if (--request->missing_count == 0)
        timer_start(request->finish, 0);
    return stack_set_merge(request->set, mesh_slot_count(request->config->mesh),
                           stacks) == 0;
}

static void collected_cb(struct reader *stacks, void *arg)
{
    struct stack_request *request = arg;

    if (request_add_part(request, stacks))
        bitset_add(request->set->slots, mesh_slot(request->config->mesh));
}

static void child_replied_cb(int status, struct reader *reply, void *request)
{
    request_add_part(request, reply);
}

static void request_call_children(struct stack_request *request, int step,
                                  int milliseconds)
{
    const struct mesh *mesh = request->config->mesh;
    struct buf body = {0};

    buf_pack_int(&body, step);
    buf_pack_int(&body, milliseconds > 0 ? milliseconds : 0);
    for (int slot = 0; slot < mesh_slot_count(mesh); slot++) {
        if (slot == mesh_slot(mesh) || slot == mesh_parent(mesh) ||
            mesh_next_hop(mesh, slot) != slot)
            continue;
        request->missing_count++;
        rpc_call(request->config->rpc, slot, RPC_STACKS, &body,
                 child_replied_cb, request);
    }
    buf_release(&body);
}

static void request_collect(struct stack_request *request,
                            const struct stack_service *service, int step)
{
    struct collector_target *targets = xcalloc(1, sizeof(*targets));
    const struct world *world = NULL;
    pid_t script = step == 0 ? service->script_pid(service->arg) : 0;
    size_t count = 0;

    if (script)
        targets[count++] =
            (struct collector_target){MAIN_WORLD, 0, script, true};
    TAILQ_FOREACH (world, &service->world_table->worlds, entry) {
        const struct plan_slot *own = &world->plan->slots[world->slot];

        for (int i = 0; i < own->rank_count; i++) {
            if ((step != 0 && world->step != step) || !world->tasks[i].pid ||
                world->tasks[i].is_reaped)
                continue;
            targets = xrealloc(targets, count + 1, sizeof(*targets));
            targets[count++] = (struct collector_target){
                world->plan->world, own->ranks[i], world->tasks[i].pid, false};
        }
    }
    request->collector = collector_create(request->config->loop, targets, count,
                                          collected_cb, request);
    request->missing_count += request->collector != NULL;
}

static int stacks_cb(struct rpc_id id, struct reader *body, void *arg)
{
    struct stack_service *service = arg;
    int step = reader_int(body, 0, WORLDS_MAX - 1);
    int milliseconds = reader_int(body, 0, INT_MAX);

    if (!reader_finished(body))
        return -1;
    struct stack_request *request = xcalloc(1, sizeof(*request));
    request->config = &service->world_table->config;
    request->id = id;
    request->set = stack_set_create();
    request->finish =
        timer_create_oneshot(request->config->loop, finish_cb, request);
    LIST_INSERT_HEAD(&service->requests, request, entry);
    request_call_children(request, step, milliseconds - LEVEL_MILLISECONDS);
    request_collect(request, service, step);
    timer_start(request->finish,
                request->missing_count ? milliseconds / 1000.0 : 0);
    return 0;
}

struct stack_service *
stack_service_create(const struct world_table *world_table,
                     script_pid_f script_pid, void *arg)
{
    struct stack_service *service = xcalloc(1, sizeof(*service));

    *service = (struct stack_service){
        .world_table = world_table, .script_pid = script_pid, .arg = arg};
    rpc_register(world_table->config.rpc, RPC_STACKS, stacks_cb, service);
    return service;
}

void stack_service_destroy(struct stack_service *service)
{
    rpc_register(service->world_table->config.rpc, RPC_STACKS, NULL, NULL);
    for (struct stack_request *next = LIST_FIRST(&service->requests); next;) {
        struct stack_request *request = next;

        next = LIST_NEXT(request, entry);
        request_destroy(request);
    }
    free(service);
}
