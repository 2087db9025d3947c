/* The PMI requests that slot 0 answers: names, and spawning. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi_private.h"

static const char *name_request_outcome(int status)
{
    if (status == NAME_STATUS_DONE)
        return "rc=0 info=ok";
    if (status == NAME_STATUS_TAKEN)
        return "rc=1 msg=key_already_present";
    return status == NAME_STATUS_NOT_FOUND ? "rc=1 msg=service_not_found"
                                           : "rc=1 msg=failed";
}

static void published_cb(int status, struct reader *reply, void *conn)
{
    pmi_conn_reply(conn, "cmd=publish_result %s\n",
                   name_request_outcome(status));
}

static void unpublished_cb(int status, struct reader *reply, void *conn)
{
    pmi_conn_reply(conn, "cmd=unpublish_result %s\n",
                   name_request_outcome(status));
}

static void found_cb(int status, struct reader *reply, void *conn)
{
    struct name_entry name_entry;

    if (status == NAME_STATUS_DONE && name_entry_unpack(&name_entry, reply))
        pmi_conn_reply(conn, "cmd=lookup_result port=%.*s %s\n",
                       (int)name_entry.length, name_entry.value,
                       name_request_outcome(status));
    else
        pmi_conn_reply(conn, "cmd=lookup_result %s\n",
                       name_request_outcome(NAME_STATUS_NOT_FOUND));
}

/* PMIx's names are kept apart, since its values are no text. */
static void pmi_conn_send_name_request(struct pmi_conn *conn,
                                       const struct pmi_request *request,
                                       enum name_request_kind kind,
                                       rpc_reply_f callback)
{
    const char *service = pmi_request_get(request, "service");
    const char *port =
        kind == NAME_PUBLISH ? pmi_request_get(request, "port") : "";
    struct name_request name_request = {.kind = kind};

    if (!service || !port) {
        callback(RPC_UNSERVED, NULL, conn);
        return;
    }
    char *key = xasprintf("pmix.pmi.%s", service);
    name_entry_pack(
        &(struct name_entry){.key = key, .value = port, .length = strlen(port)},
        &name_request.entries);
    world_table_send_name_request(conn->pmi->world_table, conn->pmi->world,
                                  conn->rank, &name_request, callback, conn);
    buf_release(&name_request.entries);
    free(key);
}

void pmi_conn_publish(struct pmi_conn *conn, const struct pmi_request *request)
{
    pmi_conn_send_name_request(conn, request, NAME_PUBLISH, published_cb);
}

void pmi_conn_unpublish(struct pmi_conn *conn,
                        const struct pmi_request *request)
{
    pmi_conn_send_name_request(conn, request, NAME_UNPUBLISH, unpublished_cb);
}

void pmi_conn_look_up(struct pmi_conn *conn, const struct pmi_request *request)
{
    pmi_conn_send_name_request(conn, request, NAME_LOOKUP, found_cb);
}

static void spawned_cb(int status, struct reader *reply, void *conn)
{
    pmi_conn_reply(conn, "cmd=spawn_result rc=%d\n", status == 0 ? 0 : -1);
}

static void pmi_conn_spawn(struct pmi_conn *conn)
{
    struct world_table *world_table = conn->pmi->world_table;
    struct pmi_spawn *request = conn->spawn;

    for (size_t i = 0; i < request->unknown_keys.count; i++) {
        char *what = xasprintf("MPI_Comm_spawn with the key '%s'",
                               request->unknown_keys.items[i]);

        world_table_log_unsupported(world_table, what);
        free(what);
    }
    request->spawn.parent_world = conn->pmi->world->plan->world;
    request->spawn.parent_rank = conn->rank;
    world_table_spawn(world_table, &request->spawn, spawned_cb, conn);
}

void pmi_conn_take_spawn_line(struct pmi_conn *conn, const char *line)
{
    if (!conn->spawn)
        conn->spawn = pmi_spawn_create();
    enum pmi_spawn_state state = pmi_spawn_feed(conn->spawn, line);

    if (state == PMI_SPAWN_UNFINISHED)
        return;
    if (state == PMI_SPAWN_FINISHED)
        pmi_conn_spawn(conn);
    else
        spawned_cb(RPC_UNSERVED, NULL, conn);
    pmi_spawn_destroy(conn->spawn);
    conn->spawn = NULL;
}
