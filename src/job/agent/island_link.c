#include "job/agent/island_link.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"

/* Every message's body begins with the world's number. */
enum island_link_kind {
    /* To a client slot. */
    ISLAND_WELCOME, /* the variables of each of its ranks */
    ISLAND_STATE,   /* rank, state */
    /* To the server's slot. */
    ISLAND_EXITED, /* rank */
};

/* An outstanding RPC_ISLAND_SYNC, which the server's slot may also send to
 * itself.  Its reply is bulk, so it follows every urgent STATE that the
 * server's slot has sent before it. */
struct sync_request {
    struct island_link *link;
    int rank;
    island_link_synced_f callback;
    int value;
    void *arg;
    TAILQ_ENTRY(sync_request) entry;
};

struct island_link {
    const struct world_table *world_table;
    struct mesh *mesh;
    struct world *world;
    const struct plan_slot *slot;
    struct server *server;
    int server_slot;
    double sync_timeout;
    struct strv *variables; /* by local rank */
    bool is_ready;
    bool are_syncs_cancelled;
    TAILQ_HEAD(, sync_request) sync_requests; /* oldest first */
    island_link_f progressed;
    void *arg;
};

static struct message *message_about(const struct island_link *link,
                                     enum island_link_kind kind, int rank)
{
    struct message *message =
        message_create(CHANNEL_ISLAND, (int)kind, LANE_URGENT);

    buf_pack_int(&message->body, link->world->plan->world);
    buf_pack_int(&message->body, rank);
    return message;
}

/* WELCOME uses the same lane as the WORLD, so it cannot reach the client slot
 * before the WORLD does. */
static int island_link_send_welcome(const struct island_link *link,
                                    int client_slot, struct error *error)
{
    const struct plan_slot *slot = &link->world->plan->slots[client_slot];
    struct message *message =
        message_create(CHANNEL_ISLAND, ISLAND_WELCOME, LANE_BULK);
    int rc = 0;

    buf_pack_int(&message->body, link->world->plan->world);
    for (int i = 0; i < slot->rank_count && rc == 0; i++) {
        struct strv variables = {0};

        rc = server_list_variables(link->world, slot->ranks[i], &variables,
                                   error);
        strv_pack(&variables, &message->body);
        strv_release(&variables);
    }
    if (rc == 0)
        mesh_send(link->mesh, client_slot, message);
    else
        message_unref(message);
    return rc;
}

static int island_link_open(struct island_link *link, struct error *error)
{
    const struct plan *plan = link->world->plan;

    for (int i = 0; i < link->slot->rank_count; i++) {
        if (server_list_variables(link->world, link->slot->ranks[i],
                                  &link->variables[i], error) < 0)
            return -1;
    }
    for (int i = link->server_slot + 1; i < plan->slot_count; i++) {
        if (plan->slots[i].island == link->slot->island &&
            island_link_send_welcome(link, i, error) < 0)
            return -1;
    }
    link->is_ready = true;
    return 0;
}

static int island_link_on_welcome(struct island_link *link,
                                  struct reader *reader)
{
    if (link->is_ready)
        return -1;
    for (int i = 0; i < link->slot->rank_count; i++)
        strv_unpack(&link->variables[i], reader, MESSAGE_TEXT_MAX);
    if (!reader_finished(reader))
        return -1;
    link->is_ready = true;
    link->progressed(link->arg);
    return 0;
}

static int client_slot_receive(struct island_link *link, int kind,
                               struct reader *reader)
{
    if (kind == ISLAND_WELCOME)
        return island_link_on_welcome(link, reader);

    int rank = reader_int(reader, 0, link->world->plan->rank_count - 1);
    int state = reader_int(reader, CLIENT_ACTIVE, CLIENT_FINALIZED);
    if (!reader_finished(reader) || kind != ISLAND_STATE ||
        plan_slot_of(link->world->plan, rank) != link->slot)
        return -1;
    world_set_state(link->world, rank, (enum client_state)state);
    return 0;
}

static int server_slot_receive(const struct island_link *link, int from,
                               int kind, struct reader *reader)
{
    const struct plan *plan = link->world->plan;
    int rank = reader_int(reader, 0, plan->rank_count - 1);

    if (!reader_finished(reader) || plan->ranks[rank].slot != from ||
        kind != ISLAND_EXITED)
        return -1;
    server_sync(link->server);
    world_table_note_exit(link->world_table, link->world, rank);
    return 0;
}

int island_link_receive(struct island_link *link, const struct message *message,
                        struct reader *reader)
{
    return link->server
               ? server_slot_receive(link, message->from, message->kind, reader)
               : client_slot_receive(link, message->kind, reader);
}

struct island_link *
island_link_create(const struct world_table *world_table, struct world *world,
                   struct server *server, double sync_timeout,
                   island_link_f progressed, void *arg, struct error *error)
{
    const struct plan_slot *slot = &world->plan->slots[world->slot];
    struct island_link *link = xcalloc(1, sizeof(*link));

    *link = (struct island_link){
        .world_table = world_table,
        .mesh = world_table->config.mesh,
        .world = world,
        .slot = slot,
        .server = server,
        .sync_timeout = sync_timeout,
        .server_slot = world->plan->islands[slot->island].server,
        .variables = xcalloc((size_t)slot->rank_count, sizeof(struct strv)),
        .progressed = progressed,
        .arg = arg,
    };
    TAILQ_INIT(&link->sync_requests);

    if (server && island_link_open(link, error) < 0) {
        island_link_destroy(link);
        return NULL;
    }
    return link;
}

void island_link_destroy(struct island_link *link)
{
    if (!link)
        return;
    island_link_cancel_syncs(link);

    for (int i = 0; i < link->slot->rank_count; i++)
        strv_release(&link->variables[i]);
    free(link->variables);
    free(link);
}

bool island_link_is_ready(const struct island_link *link)
{
    return link->is_ready;
}

void island_link_set_environment(const struct island_link *link, int rank,
                                 struct strv *env)
{
    const struct strv *variables =
        &link->variables[link->world->plan->ranks[rank].local_rank];

    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i];

        /* OpenPMIx also repeats the MCA parameters of the user's files, over
         * which ENV takes precedence. */
        if (!strstr(variable, "_MCA_") || !strv_has_variable(env, variable))
            strv_putenv(env, variable);
    }
}

void island_link_send_state(const struct island_link *link, int rank)
{
    struct message *message = message_about(link, ISLAND_STATE, rank);

    buf_pack_int(&message->body, (int)link->world->clients[rank].state);
    mesh_send(link->mesh, link->world->plan->ranks[rank].slot, message);
}

void island_link_note_exit(const struct island_link *link, int rank)
{
    world_table_note_exit(link->world_table, link->world, rank);
    if (!link->server)
        mesh_send(link->mesh, link->server_slot,
                  message_about(link, ISLAND_EXITED, rank));
}

static void synced_cb(int status, struct reader *reply, void *arg)
{
    struct sync_request *request = arg;
    struct island_link *link = request->link;

    TAILQ_REMOVE(&link->sync_requests, request, entry);
    request->callback(request->rank, request->value, request->arg);
    free(request);
    link->progressed(link->arg);
}

void island_link_sync(struct island_link *link, int rank, bool awaits_finalize,
                      island_link_synced_f callback, int value, void *arg)
{
    bool is_synced = link->server &&
                     (server_has_read_rank(link->server, link->world, rank) ||
                      !awaits_finalize);
    struct buf body = {0};

    if (is_synced || link->are_syncs_cancelled) {
        callback(rank, value, arg);
        return;
    }

    struct sync_request *request = xcalloc(1, sizeof(*request));
    *request = (struct sync_request){.link = link,
                                     .rank = rank,
                                     .callback = callback,
                                     .value = value,
                                     .arg = arg};
    TAILQ_INSERT_TAIL(&link->sync_requests, request, entry);
    buf_pack_int(&body, link->world->plan->world);
    buf_pack_int(&body, rank);
    buf_pack_int(&body, awaits_finalize);
    rpc_gather(link->world_table->config.rpc,
               &(struct rpc_gather_config){.slot = link->server_slot,
                                           .topic = RPC_ISLAND_SYNC,
                                           .request = &body,
                                           .timeout = link->sync_timeout,
                                           .done = synced_cb,
                                           .arg = request});
    buf_release(&body);
}

bool island_link_is_synced(const struct island_link *link)
{
    return TAILQ_EMPTY(&link->sync_requests);
}

void island_link_cancel_syncs(struct island_link *link)
{
    link->are_syncs_cancelled = true;
    while (!island_link_is_synced(link))
        rpc_cancel(link->world_table->config.rpc,
                   TAILQ_FIRST(&link->sync_requests));
}
