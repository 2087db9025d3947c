#include "world/world_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "world/collective.h"
#include "world/proc_control.h"

enum { LOGGED_UNSUPPORTED_MAX = 100 };

static void trim_cb(void *arg)
{
    alloc_trim();
}

void world_table_trim_heap_later(const struct world_table *world_table)
{
    static const double pause_seconds = 0.5;

    timer_start(world_table->trim_timer, pause_seconds);
}

struct world_table *world_table_create(const struct world_table_config *config)
{
    struct world_table *world_table = xcalloc(1, sizeof(*world_table));

    world_table->config = *config;
    world_table->fences = fences_create(config->loop, config->mesh);
    world_table->trim_timer = timer_create_oneshot(config->loop, trim_cb, NULL);
    TAILQ_INIT(&world_table->worlds);
    TAILQ_INIT(&world_table->collectives);
    rpc_register(config->rpc, RPC_PROCESSES, proc_control_list_cb, world_table);
    rpc_register(config->rpc, RPC_SIGNAL, proc_control_signal_cb, world_table);
    return world_table;
}

void world_table_destroy(struct world_table *world_table)
{
    if (!world_table)
        return;
    rpc_register(world_table->config.rpc, RPC_PROCESSES, NULL, NULL);
    rpc_register(world_table->config.rpc, RPC_SIGNAL, NULL, NULL);
    fences_destroy(world_table->fences);
    timer_destroy(world_table->trim_timer);
    strv_release(&world_table->logged_unsupported);
    free(world_table);
}

void world_table_add_world(struct world_table *world_table, struct world *world)
{
    TAILQ_INSERT_TAIL(&world_table->worlds, world, entry);
}

void world_table_remove_world(struct world_table *world_table,
                              struct world *world)
{
    TAILQ_REMOVE(&world_table->worlds, world, entry);
    collectives_cancel(world_table, world);
}

struct world *world_table_find_world(const struct world_table *world_table,
                                     int number)
{
    struct world *world = TAILQ_FIRST(&world_table->worlds);

    while (world && world->plan->world != number)
        world = TAILQ_NEXT(world, entry);
    return world;
}

struct world *world_table_find_named(const struct world_table *world_table,
                                     const char *name)
{
    struct world *world = TAILQ_FIRST(&world_table->worlds);

    while (world && strcmp(world->name, name) != 0)
        world = TAILQ_NEXT(world, entry);
    return world;
}

static void ignore_reply_cb(int status, struct reader *reply, void *arg)
{
}

void world_table_note_exit(const struct world_table *world_table,
                           struct world *world, int rank)
{
    struct client *client = &world->clients[rank];

    if (client->has_used_names)
        world_table_send_name_request(
            world_table, world, rank,
            &(struct name_request){.kind = NAME_OWNER_EXITED}, ignore_reply_cb,
            NULL);
    client->has_used_names = false;
    client->has_exited = true;
}

void world_table_note_failed_rank(struct world_table *world_table,
                                  struct world *world, int rank)
{
    world->clients[rank].has_failed = true;
    world->has_failed_rank = true;
    collectives_skip_failed_slots(world_table);
}

void world_table_send_name_request(const struct world_table *world_table,
                                   struct world *world, int rank,
                                   struct name_request *name_request,
                                   rpc_reply_f callback, void *arg)
{
    const struct plan *plan = world->plan;

    world->clients[rank].has_used_names = true;
    name_request->owner = (struct name_owner){
        plan->world, rank, plan->ranks[rank].app, plan_server_of(plan, rank)};
    name_request_send(name_request, world_table->config.rpc, callback, arg);
}

void world_table_spawn(const struct world_table *world_table,
                       const struct spawn_request *spawn, rpc_reply_f callback,
                       void *arg)
{
    struct buf request = {0};

    spawn_request_pack(spawn, &request);
    rpc_call(world_table->config.rpc, 0, RPC_SPAWN, &request, callback, arg);
    buf_release(&request);
}

void world_table_log(const struct world_table *world_table, bool to_stderr,
                     const char *text, rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    buf_pack_int(&request, to_stderr);
    buf_pack_string(&request, text);
    rpc_call(world_table->config.rpc, world_table->config.sink_slot, RPC_LOG,
             &request, callback ? callback : ignore_reply_cb, arg);
    buf_release(&request);
}

void world_table_log_unsupported(struct world_table *world_table,
                                 const char *what)
{
    if (!world_table->config.verbose ||
        world_table->logged_unsupported.count == LOGGED_UNSUPPORTED_MAX ||
        strv_contains(&world_table->logged_unsupported, what))
        return;
    char *text = xasprintf(
        "a rank served by slot %d asked for %.200s, which is not supported",
        mesh_slot(world_table->config.mesh), what);
    char *line = log_format(text);

    strv_append(&world_table->logged_unsupported, what);
    world_table_log(world_table, true, line, NULL, NULL);
    free(line);
    free(text);
}
