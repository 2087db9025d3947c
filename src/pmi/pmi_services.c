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

static void published_cb(int status, struct reader *reply, void *session)
{
    session_reply(session, "cmd=publish_result %s\n",
                  name_request_outcome(status));
}

static void unpublished_cb(int status, struct reader *reply, void *session)
{
    session_reply(session, "cmd=unpublish_result %s\n",
                  name_request_outcome(status));
}

static void found_cb(int status, struct reader *reply, void *session)
{
    struct name_entry name_entry;

    if (status == NAME_STATUS_DONE && name_entry_unpack(&name_entry, reply))
        session_reply(session, "cmd=lookup_result port=%.*s %s\n",
                      (int)name_entry.length, name_entry.value,
                      name_request_outcome(status));
    else
        session_reply(session, "cmd=lookup_result %s\n",
                      name_request_outcome(NAME_STATUS_NOT_FOUND));
}

/* PMIx's names are kept apart, since its values are no text. */
static void session_send_name_request(struct session *session,
                                      const struct pmi_request *request,
                                      enum name_request_kind kind,
                                      rpc_reply_f callback)
{
    const char *service = pmi_request_get(request, "service");
    const char *port =
        kind == NAME_PUBLISH ? pmi_request_get(request, "port") : "";
    struct name_request name_request = {.kind = kind};

    if (!service || !port) {
        callback(RPC_UNSERVED, NULL, session);
        return;
    }
    char *key = xasprintf("pmix.pmi.%s", service);
    name_entry_pack(
        &(struct name_entry){.key = key, .value = port, .length = strlen(port)},
        &name_request.entries);
    world_table_send_name_request(session->pmi->world_table,
                                  session->pmi->world, session->rank,
                                  &name_request, callback, session);
    buf_release(&name_request.entries);
    free(key);
}

void session_publish(struct session *session, const struct pmi_request *request)
{
    session_send_name_request(session, request, NAME_PUBLISH, published_cb);
}

void session_unpublish(struct session *session,
                       const struct pmi_request *request)
{
    session_send_name_request(session, request, NAME_UNPUBLISH, unpublished_cb);
}

void session_look_up(struct session *session, const struct pmi_request *request)
{
    session_send_name_request(session, request, NAME_LOOKUP, found_cb);
}

static void spawned_cb(int status, struct reader *reply, void *session)
{
    session_reply(session, "cmd=spawn_result rc=%d\n", status == 0 ? 0 : -1);
}

static void session_spawn(struct session *session)
{
    struct world_table *world_table = session->pmi->world_table;
    struct pmi_spawn *request = session->spawn;

    for (size_t i = 0; i < request->unknown_keys.count; i++) {
        char *what = xasprintf("MPI_Comm_spawn with the key '%s'",
                               request->unknown_keys.items[i]);

        world_table_log_unsupported(world_table, what);
        free(what);
    }
    request->spawn.parent_world = session->pmi->world->plan->world;
    request->spawn.parent_rank = session->rank;
    world_table_spawn(world_table, &request->spawn, spawned_cb, session);
}

void session_take_spawn_line(struct session *session, const char *line)
{
    if (!session->spawn)
        session->spawn = pmi_spawn_create();
    enum pmi_spawn_state state = pmi_spawn_feed(session->spawn, line);

    if (state == PMI_SPAWN_UNFINISHED)
        return;
    if (state == PMI_SPAWN_FINISHED)
        session_spawn(session);
    else
        spawned_cb(RPC_UNSERVED, NULL, session);
    pmi_spawn_destroy(session->spawn);
    session->spawn = NULL;
}
