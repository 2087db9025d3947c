/* The PMI-1 commands that are forwarded to slot 0, the job's first launcher:
 * publish, unpublish, lookup and spawn. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi_private.h"

static const char *name_status_to_fields(int status)
{
    if (status == NAME_STATUS_DONE)
        return "rc=0 info=ok";
    if (status == NAME_STATUS_DUPLICATE)
        return "rc=1 msg=key_already_present";
    return status == NAME_STATUS_NOT_FOUND ? "rc=1 msg=service_not_found"
                                           : "rc=1 msg=failed";
}

static void publish_reply_cb(int status, struct reader *reply, void *conn)
{
    pmi_conn_reply(conn, "cmd=publish_result %s\n",
                   name_status_to_fields(status));
}

static void unpublish_reply_cb(int status, struct reader *reply, void *conn)
{
    pmi_conn_reply(conn, "cmd=unpublish_result %s\n",
                   name_status_to_fields(status));
}

static void lookup_reply_cb(int status, struct reader *reply, void *conn)
{
    struct name_entry name_entry;

    if (status == NAME_STATUS_DONE && name_entry_unpack(&name_entry, reply))
        pmi_conn_reply(conn, "cmd=lookup_result port=%.*s %s\n",
                       (int)name_entry.length, name_entry.value,
                       name_status_to_fields(status));
    else
        pmi_conn_reply(conn, "cmd=lookup_result %s\n",
                       name_status_to_fields(NAME_STATUS_NOT_FOUND));
}

/* A prefix keeps PMI's names apart from those published through PMIx, whose
 * values are packed data rather than text. */
static void pmi_conn_send_name_request(struct pmi_conn *conn,
                                       const struct pmi_request *request,
                                       enum name_request_kind kind,
                                       rpc_reply_f callback)
{
    const char *service = pmi_request_get(request, "service");
    const char *port =
        kind == NAME_PUBLISH ? pmi_request_get(request, "port") : "";
    struct name_request name_request = {.kind = kind};

    /* A client would read only the first word of a port that it looks up, and
     * only the start of a long one. */
    if (!service || !port || strchr(port, ' ') ||
        strlen(port) > PMI_STORED_MAX) {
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
    pmi_conn_send_name_request(conn, request, NAME_PUBLISH, publish_reply_cb);
}

void pmi_conn_unpublish(struct pmi_conn *conn,
                        const struct pmi_request *request)
{
    pmi_conn_send_name_request(conn, request, NAME_UNPUBLISH,
                               unpublish_reply_cb);
}

void pmi_conn_lookup(struct pmi_conn *conn, const struct pmi_request *request)
{
    pmi_conn_send_name_request(conn, request, NAME_LOOKUP, lookup_reply_cb);
}

static void spawn_reply_cb(int status, struct reader *reply, void *conn)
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
    world_table_spawn(world_table, &request->spawn, spawn_reply_cb, conn);
}

void pmi_conn_handle_spawn_line(struct pmi_conn *conn, const char *line)
{
    if (!conn->spawn)
        conn->spawn = pmi_spawn_create();
    enum pmi_spawn_state state = pmi_spawn_feed(conn->spawn, line);

    if (state == PMI_SPAWN_UNFINISHED)
        return;
    if (state == PMI_SPAWN_FINISHED)
        pmi_conn_spawn(conn);
    else
        spawn_reply_cb(RPC_UNSERVED, NULL, conn);
    pmi_spawn_destroy(conn->spawn);
    conn->spawn = NULL;
}
