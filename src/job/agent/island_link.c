#include "job/agent/island_link.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"

/* Each begins with the world. */
enum island_kind {
    /* To a guest. */
    ISLAND_WELCOME, /* the variables of each of its ranks */
    ISLAND_STATE,   /* rank, state */
    ISLAND_ANSWER,  /* rank: all of its STATEs are ahead of this */
    /* To the server's slot. */
    ISLAND_QUESTION, /* rank */
    ISLAND_EXITED,   /* rank */
};

struct question {
    int rank;
    island_caught_up_f callback;
    int value;
    void *arg;
    STAILQ_ENTRY(question) entry;
};

struct island {
    const struct world_table *world_table;
    struct mesh *mesh;
    struct world *world;
    const struct plan_slot *slot;
    struct server *server;
    int server_slot;
    struct strv *variables; /* by rank within the slot */
    bool is_ready;
    bool has_given_up;
    STAILQ_HEAD(, question) questions; /* answered in this order */
    island_f progressed;
    void *arg;
};

static struct message *message_about(const struct island *island,
                                     enum island_kind kind, int rank)
{
    struct message *message =
        message_create(CHANNEL_ISLAND, (int)kind, LANE_URGENT);

    buf_pack_int(&message->body, island->world->plan->world);
    buf_pack_int(&message->body, rank);
    return message;
}

/* In the PLAN's lane, and so it cannot reach the guest before that does. */
static int island_welcome(const struct island *island, int guest,
                          struct error *error)
{
    const struct plan_slot *slot = &island->world->plan->slots[guest];
    struct message *message =
        message_create(CHANNEL_ISLAND, ISLAND_WELCOME, LANE_BULK);
    int rc = 0;

    buf_pack_int(&message->body, island->world->plan->world);
    for (int i = 0; i < slot->rank_count && rc == 0; i++) {
        struct strv variables = {0};

        rc = server_list_variables(island->world, slot->ranks[i], &variables,
                                   error);
        strv_pack(&variables, &message->body);
        strv_release(&variables);
    }
    if (rc == 0)
        mesh_send(island->mesh, guest, message);
    else
        message_unref(message);
    return rc;
}

static int island_open(struct island *island, struct error *error)
{
    const struct plan *plan = island->world->plan;

    for (int i = 0; i < island->slot->rank_count; i++) {
        if (server_list_variables(island->world, island->slot->ranks[i],
                                  &island->variables[i], error) < 0)
            return -1;
    }
    for (int i = island->server_slot + 1; i < plan->slot_count; i++) {
        if (plan->slots[i].island == island->slot->island &&
            island_welcome(island, i, error) < 0)
            return -1;
    }
    island->is_ready = true;
    return 0;
}

static int island_on_welcome(struct island *island, struct reader *reader)
{
    if (island->is_ready)
        return -1;
    for (int i = 0; i < island->slot->rank_count; i++)
        strv_unpack(&island->variables[i], reader, MESSAGE_TEXT_MAX);
    if (!reader_finished(reader))
        return -1;
    island->is_ready = true;
    island->progressed(island->arg);
    return 0;
}

static void island_answer_first(struct island *island)
{
    struct question *question = STAILQ_FIRST(&island->questions);

    STAILQ_REMOVE_HEAD(&island->questions, entry);
    question->callback(question->rank, question->value, question->arg);
    free(question);
    island->progressed(island->arg);
}

static int guest_receive(struct island *island, int kind, struct reader *reader)
{
    if (kind == ISLAND_WELCOME)
        return island_on_welcome(island, reader);

    int rank = reader_int(reader, 0, island->world->plan->rank_count - 1);
    int state = kind == ISLAND_STATE
                    ? reader_int(reader, CLIENT_ACTIVE, CLIENT_FINALIZED)
                    : 0;
    if (!reader_finished(reader) || kind > ISLAND_ANSWER ||
        plan_slot_of(island->world->plan, rank) != island->slot)
        return -1;
    if (kind == ISLAND_STATE)
        world_set_state(island->world, rank, (enum client_state)state);
    else if (!island_is_settled(island))
        island_answer_first(island);
    return 0;
}

static int server_receive(const struct island *island, int from, int kind,
                          struct reader *reader)
{
    const struct plan *plan = island->world->plan;
    int rank = reader_int(reader, 0, plan->rank_count - 1);

    if (!reader_finished(reader) || plan->ranks[rank].slot != from ||
        kind < ISLAND_QUESTION || kind > ISLAND_EXITED)
        return -1;
    server_sync(island->server);
    if (kind == ISLAND_EXITED)
        world_table_note_exit(island->world_table, island->world, rank);
    else
        mesh_send(island->mesh, from,
                  message_about(island, ISLAND_ANSWER, rank));
    return 0;
}

int island_receive(struct island *island, const struct message *message,
                   struct reader *reader)
{
    return island->server
               ? server_receive(island, message->from, message->kind, reader)
               : guest_receive(island, message->kind, reader);
}

struct island *island_create(const struct world_table *world_table,
                             struct world *world, struct server *server,
                             island_f progressed, void *arg,
                             struct error *error)
{
    const struct plan_slot *slot = &world->plan->slots[world->slot];
    struct island *island = xcalloc(1, sizeof(*island));

    *island = (struct island){
        .world_table = world_table,
        .mesh = world_table->config.mesh,
        .world = world,
        .slot = slot,
        .server = server,
        .server_slot = world->plan->islands[slot->island].server,
        .variables = xcalloc((size_t)slot->rank_count, sizeof(struct strv)),
        .progressed = progressed,
        .arg = arg,
    };
    STAILQ_INIT(&island->questions);

    if (server && island_open(island, error) < 0) {
        island_destroy(island);
        return NULL;
    }
    return island;
}

void island_destroy(struct island *island)
{
    if (!island)
        return;
    island_give_up(island);

    for (int i = 0; i < island->slot->rank_count; i++)
        strv_release(&island->variables[i]);
    free(island->variables);
    free(island);
}

bool island_is_ready(const struct island *island)
{
    return island->is_ready;
}

void island_set_environment(const struct island *island, int rank,
                            struct strv *env)
{
    const struct strv *variables =
        &island->variables[island->world->plan->ranks[rank].local_rank];

    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i];

        /* The library also repeats the user's files, which ENV outranks. */
        if (!strstr(variable, "_MCA_") || !strv_has_variable(env, variable))
            strv_putenv(env, variable);
    }
}

void island_pass_on(const struct island *island, int rank)
{
    struct message *message = message_about(island, ISLAND_STATE, rank);

    buf_pack_int(&message->body, (int)island->world->clients[rank].state);
    mesh_send(island->mesh, island->world->plan->ranks[rank].slot, message);
}

void island_note_exit(const struct island *island, int rank)
{
    world_table_note_exit(island->world_table, island->world, rank);
    if (!island->server)
        mesh_send(island->mesh, island->server_slot,
                  message_about(island, ISLAND_EXITED, rank));
}

void island_sync(struct island *island, int rank, island_caught_up_f callback,
                 int value, void *arg)
{
    if (island->server)
        server_sync(island->server);
    if (island->server || island->has_given_up) {
        callback(rank, value, arg);
        return;
    }
    struct question *question = xcalloc(1, sizeof(*question));
    *question = (struct question){
        .rank = rank, .callback = callback, .value = value, .arg = arg};
    STAILQ_INSERT_TAIL(&island->questions, question, entry);
    mesh_send(island->mesh, island->server_slot,
              message_about(island, ISLAND_QUESTION, rank));
}

bool island_is_settled(const struct island *island)
{
    return STAILQ_EMPTY(&island->questions);
}

void island_give_up(struct island *island)
{
    island->has_given_up = true;
    while (!island_is_settled(island))
        island_answer_first(island);
}
