/* Answer another island's direct modex from our library's store.
 *
 * The library holds a request until the rank commits, which it may never do.
 * That wait is right for a rank that is still starting, and wrong once it has
 * fenced, finalized or exited.  To tell "held" from "not yet looked at", we
 * then queue a second request that is never held: the library works in order,
 * so if that one returns first, the rank has committed nothing. */
#include "base/timer.h"
#include "pmix/server_private.h"

static const double review_seconds = 0.05;

struct lookup {
    struct server *server;
    struct rpc_id id;
    const struct world *world; /* of use only until it is answered */
    int rank;
    double deadline; /* or 0 */
    struct timer *review;
    int requests; /* that the library has not returned */
    bool is_answered;
    TAILQ_ENTRY(lookup) entry;
};

struct reply {
    struct lookup *lookup;
    pmix_status_t status;
    struct buf data;
};

static void lookup_destroy(struct lookup *lookup)
{
    TAILQ_REMOVE(&lookup->server->lookups, lookup, entry);
    timer_destroy(lookup->review);
    free(lookup);
}

static void lookup_answer(struct lookup *lookup, pmix_status_t status,
                          const struct buf *data)
{
    if (!lookup->is_answered)
        rpc_reply(lookup->server->world_table->config.rpc, lookup->id, status,
                  data);
    lookup->is_answered = true;
    timer_stop(lookup->review);
}

static void reply_cb(void *arg)
{
    struct reply *reply = arg;

    lookup_answer(reply->lookup, reply->status, &reply->data);
    if (--reply->lookup->requests == 0)
        lookup_destroy(reply->lookup);
    buf_release(&reply->data);
    free(reply);
}

static void upcall_data(pmix_status_t status, char *data, size_t length,
                        void *lookup)
{
    struct reply *reply = xcalloc(1, sizeof(*reply));

    reply->lookup = lookup;
    reply->status =
        status == PMIX_SUCCESS && length == 0 ? PMIX_ERR_NOT_FOUND : status;
    buf_append(&reply->data, data, length);
    server_post(reply_cb, reply);
}

static void upcall_marker(pmix_status_t status, char *data, size_t length,
                          void *lookup)
{
    upcall_data(PMIX_ERR_NOT_FOUND, NULL, 0, lookup);
}

static void lookup_request(struct lookup *lookup, pmix_rank_t rank,
                           pmix_dmodex_response_fn_t callback)
{
    pmix_proc_t proc;

    proc_load(&proc, lookup->world, 0);
    proc.rank = rank;
    lookup->requests++;
    pmix_status_t status = PMIx_server_dmodex_request(&proc, callback, lookup);
    if (status != PMIX_SUCCESS)
        upcall_data(status, NULL, 0, lookup);
}

static void review_cb(void *arg)
{
    struct lookup *lookup = arg;
    const struct client *client = &lookup->world->clients[lookup->rank];

    if (client->has_fenced || client->has_exited ||
        client->state == CLIENT_FINALIZED)
        lookup_request(lookup, PMIX_RANK_WILDCARD, upcall_marker);
    else if (lookup->deadline > 0 && timer_now() >= lookup->deadline)
        lookup_answer(lookup, PMIX_ERR_TIMEOUT, &(struct buf){0});
    else
        timer_start(lookup->review, review_seconds);
}

void lookup_serve(struct server *server, struct rpc_id id,
                  const struct world *world, int rank, int timeout)
{
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));

    *lookup = (struct lookup){
        .server = server,
        .id = id,
        .world = world,
        .rank = rank,
        .deadline = timeout ? timer_now() + timeout : 0,
        .review = timer_create_oneshot(server->world_table->config.loop,
                                       review_cb, lookup),
    };
    TAILQ_INSERT_TAIL(&server->lookups, lookup, entry);
    timer_start(lookup->review, review_seconds);
    lookup_request(lookup, (pmix_rank_t)rank, upcall_data);
}

void lookups_end(const struct server *server, const struct world *world)
{
    struct lookup *lookup = NULL;

    TAILQ_FOREACH (lookup, &server->lookups, entry) {
        if (!lookup->is_answered && lookup->world == world)
            lookup_answer(lookup, PMIX_ERR_NOT_FOUND, NULL);
    }
}

void lookups_destroy(struct server *server)
{
    for (struct lookup *next = TAILQ_FIRST(&server->lookups); next;) {
        struct lookup *lookup = next;

        next = TAILQ_NEXT(lookup, entry);
        lookup_destroy(lookup);
    }
}
