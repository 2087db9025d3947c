/* Tells a slot when the world's state reflects all that a rank has sent.
 *
 * A client waits only 2 s for the reply to its finalize.  On a host that is
 * overloaded or swapping, a rank can therefore exit before OpenPMIx's thread
 * has read the request.  The reply to RPC_ISLAND_SYNC can wait for that. */
#include "base/timer.h"
#include "pmix/server_private.h"

static const double retry_seconds = 0.002;

struct sync_call {
    struct rpc_id id;
    int world;
    int rank;
    TAILQ_ENTRY(sync_call) entry;
};

struct client_syncs {
    struct server *server;
    TAILQ_HEAD(, sync_call) calls; /* those that wait, oldest first */
    struct timer *retry;
};

void server_sync(struct server *server)
{
    mailbox_drain(server->mailbox);
}

bool server_has_read_rank(struct server *server, const struct world *world,
                          int rank)
{
    const struct client *client = &world->clients[rank];
    pmix_proc_t proc;

    server_sync(server);
    if (client->state != CLIENT_ACTIVE)
        return true;
    proc_load(&proc, world, rank);
    bool is_read = !dead_clients_has_last_request(server->dead_clients, &proc);

    /* OpenPMIx may have posted a finalize just before it closed the
     * connection. */
    server_sync(server);
    return is_read || client->state != CLIENT_ACTIVE;
}

static void client_syncs_reply(struct client_syncs *syncs,
                               struct sync_call *call)
{
    TAILQ_REMOVE(&syncs->calls, call, entry);
    rpc_reply(syncs->server->world_table->config.rpc, call->id, 0, NULL);
    free(call);
}

static void retry_cb(void *arg)
{
    struct client_syncs *syncs = arg;

    for (struct sync_call *next = TAILQ_FIRST(&syncs->calls); next;) {
        struct sync_call *call = next;
        const struct world *world =
            world_table_find_world(syncs->server->world_table, call->world);

        next = TAILQ_NEXT(call, entry);
        if (world && !server_has_read_rank(syncs->server, world, call->rank))
            timer_ensure(syncs->retry, retry_seconds);
        else
            client_syncs_reply(syncs, call);
    }
}

static int request_cb(struct rpc_id id, struct reader *request, void *arg)
{
    struct client_syncs *syncs = arg;
    struct server *server = syncs->server;
    const struct world *world = world_table_find_world(
        server->world_table, reader_int(request, 0, INT32_MAX));
    int rank =
        reader_int(request, 0, world ? world->plan->rank_count - 1 : INT32_MAX);
    bool awaits_finalize = reader_bool(request);

    if (!reader_finished(request))
        return -1;
    if (!world || server_has_read_rank(server, world, rank) ||
        !awaits_finalize) {
        rpc_reply(server->world_table->config.rpc, id, 0, NULL);
        return 0;
    }
    struct sync_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct sync_call){.id = id, .world = world->plan->world, .rank = rank};
    TAILQ_INSERT_TAIL(&syncs->calls, call, entry);
    timer_ensure(syncs->retry, retry_seconds);
    return 0;
}

struct client_syncs *client_syncs_create(struct server *server)
{
    const struct world_table *world_table = server->world_table;
    struct client_syncs *syncs = xcalloc(1, sizeof(*syncs));

    syncs->server = server;
    TAILQ_INIT(&syncs->calls);
    syncs->retry =
        timer_create_oneshot(world_table->config.loop, retry_cb, syncs);
    rpc_register(world_table->config.rpc, RPC_ISLAND_SYNC, request_cb, syncs);
    return syncs;
}

void client_syncs_destroy(struct client_syncs *syncs)
{
    rpc_register(syncs->server->world_table->config.rpc, RPC_ISLAND_SYNC, NULL,
                 NULL);
    for (struct sync_call *next = TAILQ_FIRST(&syncs->calls); next;) {
        struct sync_call *call = next;

        next = TAILQ_NEXT(call, entry);
        client_syncs_reply(syncs, call);
    }
    timer_destroy(syncs->retry);
    free(syncs);
}
