#include "world/world_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "world/collective.h"
#include "world/proc_control.h"

enum { DECLINED_MAX = 100 };

struct hub *hub_create(const struct hub_config *config)
{
    struct hub *hub = xcalloc(1, sizeof(*hub));

    hub->config = *config;
    hub->fences = fences_create(config->loop, config->mesh);
    TAILQ_INIT(&hub->worlds);
    TAILQ_INIT(&hub->collectives);
    rpc_register(config->rpc, RPC_PROCESSES, control_list_cb, hub);
    rpc_register(config->rpc, RPC_SIGNAL, control_signal_cb, hub);
    return hub;
}

void hub_destroy(struct hub *hub)
{
    if (!hub)
        return;
    rpc_register(hub->config.rpc, RPC_PROCESSES, NULL, NULL);
    rpc_register(hub->config.rpc, RPC_SIGNAL, NULL, NULL);
    fences_destroy(hub->fences);
    strv_release(&hub->declined);
    free(hub);
}

void hub_add_world(struct hub *hub, struct world *world)
{
    TAILQ_INSERT_TAIL(&hub->worlds, world, entry);
}

void hub_remove_world(struct hub *hub, struct world *world)
{
    TAILQ_REMOVE(&hub->worlds, world, entry);
    collectives_cancel(hub, world);
}

struct world *hub_find_world(const struct hub *hub, int number)
{
    struct world *world = TAILQ_FIRST(&hub->worlds);

    while (world && world->plan->world != number)
        world = TAILQ_NEXT(world, entry);
    return world;
}

struct world *hub_find_named(const struct hub *hub, const char *name)
{
    struct world *world = TAILQ_FIRST(&hub->worlds);

    while (world && strcmp(world->name, name) != 0)
        world = TAILQ_NEXT(world, entry);
    return world;
}

static void unheeded_cb(int status, struct reader *reply, void *arg)
{
}

void hub_note_exit(const struct hub *hub, struct world *world, int rank)
{
    struct client *client = &world->clients[rank];

    if (client->has_used_names)
        hub_send_name_request(hub, world, rank,
                              &(struct name_request){.kind = NAME_OWNER_EXITED},
                              unheeded_cb, NULL);
    client->has_used_names = false;
    client->has_exited = true;
}

void hub_note_casualty(struct hub *hub, struct world *world, int rank)
{
    world->clients[rank].is_casualty = true;
    collectives_review(hub);
}

void hub_send_name_request(const struct hub *hub, struct world *world, int rank,
                           struct name_request *name_request,
                           rpc_reply_f callback, void *arg)
{
    const struct plan *plan = world->plan;

    world->clients[rank].has_used_names = true;
    name_request->owner = (struct name_owner){
        plan->world, rank, plan->ranks[rank].app, plan_server_of(plan, rank)};
    name_request_send(name_request, hub->config.rpc, callback, arg);
}

void hub_spawn(const struct hub *hub, const struct spawn_request *spawn,
               rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    spawn_request_pack(spawn, &request);
    rpc_call(hub->config.rpc, 0, RPC_SPAWN, &request, callback, arg);
    buf_release(&request);
}

void hub_log(const struct hub *hub, bool to_stderr, const char *text,
             rpc_reply_f callback, void *arg)
{
    struct buf request = {0};

    buf_pack_int(&request, to_stderr);
    buf_pack_string(&request, text);
    rpc_call(hub->config.rpc, hub->config.sink_slot, RPC_LOG, &request,
             callback ? callback : unheeded_cb, arg);
    buf_release(&request);
}

void hub_decline(struct hub *hub, const char *what)
{
    if (!hub->config.verbose || hub->declined.count == DECLINED_MAX ||
        strv_contains(&hub->declined, what))
        return;
    char *text = xasprintf(
        "a rank served by slot %d asked for %.200s, which is not supported",
        mesh_slot(hub->config.mesh), what);
    char *line = log_format(text);

    strv_append(&hub->declined, what);
    hub_log(hub, true, line, NULL, NULL);
    free(line);
    free(text);
}
