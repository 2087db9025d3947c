/* The PMI requests that slot 0 answers: names, and spawning. */
#include <stdlib.h>
#include <string.h>

#include "serve/pmi_session.h"

static const char *errand_outcome(int status)
{
    if (status == ERRAND_DONE)
        return "rc=0 info=ok";
    if (status == ERRAND_TAKEN)
        return "rc=1 msg=key_already_present";
    return status == ERRAND_NOT_FOUND ? "rc=1 msg=service_not_found"
                                      : "rc=1 msg=failed";
}

static void published_cb(int status, struct reader *answer, void *session)
{
    session_reply(session, "cmd=publish_result %s\n", errand_outcome(status));
}

static void unpublished_cb(int status, struct reader *answer, void *session)
{
    session_reply(session, "cmd=unpublish_result %s\n", errand_outcome(status));
}

static void found_cb(int status, struct reader *answer, void *session)
{
    struct listing listing;

    if (status == ERRAND_DONE && listing_unpack(&listing, answer))
        session_reply(session, "cmd=lookup_result port=%.*s %s\n",
                      (int)listing.length, listing.value,
                      errand_outcome(status));
    else
        session_reply(session, "cmd=lookup_result %s\n",
                      errand_outcome(ERRAND_NOT_FOUND));
}

/* PMIx's names are kept apart, since its values are no text. */
static void session_run_errand(struct session *session,
                               const struct pmi_request *request,
                               enum errand_kind kind, fetch_f callback)
{
    const char *service = pmi_request_get(request, "service");
    const char *port =
        kind == ERRAND_PUBLISH ? pmi_request_get(request, "port") : "";
    struct errand errand = {.kind = kind};

    if (!service || !port) {
        callback(FETCH_UNSERVED, NULL, session);
        return;
    }
    char *key = xasprintf("pmix.pmi.%s", service);
    listing_pack(
        &(struct listing){.key = key, .value = port, .length = strlen(port)},
        &errand.listings);
    hub_run_errand(session->pmi->hub, session->pmi->world, session->rank,
                   &errand, callback, session);
    buf_release(&errand.listings);
    free(key);
}

void session_publish(struct session *session, const struct pmi_request *request)
{
    session_run_errand(session, request, ERRAND_PUBLISH, published_cb);
}

void session_unpublish(struct session *session,
                       const struct pmi_request *request)
{
    session_run_errand(session, request, ERRAND_UNPUBLISH, unpublished_cb);
}

void session_look_up(struct session *session, const struct pmi_request *request)
{
    session_run_errand(session, request, ERRAND_LOOK_UP, found_cb);
}

static void spawned_cb(int status, struct reader *answer, void *session)
{
    session_reply(session, "cmd=spawn_result rc=%d\n", status == 0 ? 0 : -1);
}

static void session_spawn(struct session *session)
{
    struct hub *hub = session->pmi->hub;
    struct pmi_spawn *request = session->spawn;

    for (size_t i = 0; i < request->unknown_keys.count; i++) {
        char *what = xasprintf("MPI_Comm_spawn with the key '%s'",
                               request->unknown_keys.items[i]);

        hub_decline(hub, what);
        free(what);
    }
    request->spawn.parent_world = session->pmi->world->plan->world;
    request->spawn.parent_rank = session->rank;
    hub_spawn(hub, &request->spawn, spawned_cb, session);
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
        spawned_cb(FETCH_UNSERVED, NULL, session);
    pmi_spawn_destroy(session->spawn);
    session->spawn = NULL;
}
