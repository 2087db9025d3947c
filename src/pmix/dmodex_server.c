/* The serving side of direct modex: replies to another PMIx server's request
 * for a local rank's data, from OpenPMIx's store.  upcall_dmodex.c is the
 * requesting side.
 *
 * OpenPMIx holds a request until the rank commits, which the rank may never do.
 * Waiting is right for a rank that is still starting, but wrong once it has
 * fenced, finalized or exited.  To distinguish "held" from "not yet processed",
 * we then queue a marker: a second request that OpenPMIx never holds.  It
 * handles requests in order, so if the marker returns first, the rank has
 * committed nothing. */
#include "base/timer.h"
#include "pmix/server_private.h"

static const double poll_seconds = 0.05;

struct dmodex_request {
    struct server *server;
    struct rpc_id id;
    const struct world *world; /* valid only until IS_ANSWERED is set */
    int rank;
    double deadline; /* 0 for none */
    struct timer *poll_timer;
    int outstanding; /* requests that OpenPMIx has not completed */
    bool has_replied;
    TAILQ_ENTRY(dmodex_request) entry;
};

struct dmodex_reply {
    struct dmodex_request *request;
    pmix_status_t status;
    struct buf data;
};

static void dmodex_request_destroy(struct dmodex_request *request)
{
    TAILQ_REMOVE(&request->server->dmodex_requests, request, entry);
    timer_destroy(request->poll_timer);
    free(request);
}

static void dmodex_request_reply(struct dmodex_request *request,
                                 pmix_status_t status, const struct buf *data)
{
    if (!request->has_replied)
        rpc_reply(request->server->world_table->config.rpc, request->id, status,
                  data);
    request->has_replied = true;
    timer_stop(request->poll_timer);
}

static void dmodex_reply_cb(void *arg)
{
    struct dmodex_reply *reply = arg;

    dmodex_request_reply(reply->request, reply->status, &reply->data);
    if (--reply->request->outstanding == 0)
        dmodex_request_destroy(reply->request);
    buf_release(&reply->data);
    free(reply);
}

static void upcall_data(pmix_status_t status, char *data, size_t length,
                        void *request)
{
    struct dmodex_reply *reply = xcalloc(1, sizeof(*reply));

    reply->request = request;
    reply->status =
        status == PMIX_SUCCESS && length == 0 ? PMIX_ERR_NOT_FOUND : status;
    buf_append(&reply->data, data, length);
    server_post(dmodex_reply_cb, reply);
}

static void upcall_marker(pmix_status_t status, char *data, size_t length,
                          void *request)
{
    upcall_data(PMIX_ERR_NOT_FOUND, NULL, 0, request);
}

static void dmodex_request_submit(struct dmodex_request *request,
                                  pmix_rank_t rank,
                                  pmix_dmodex_response_fn_t callback)
{
    pmix_proc_t proc;

    proc_load(&proc, request->world, 0);
    proc.rank = rank;
    request->outstanding++;
    pmix_status_t status = PMIx_server_dmodex_request(&proc, callback, request);
    if (status != PMIX_SUCCESS)
        upcall_data(status, NULL, 0, request);
}

static void poll_cb(void *arg)
{
    struct dmodex_request *request = arg;
    const struct client *client = &request->world->clients[request->rank];

    if (client->has_fenced || client->has_exited ||
        client->state == CLIENT_FINALIZED)
        dmodex_request_submit(request, PMIX_RANK_WILDCARD, upcall_marker);
    else if (request->deadline > 0 && timer_now() >= request->deadline)
        dmodex_request_reply(request, PMIX_ERR_TIMEOUT, &(struct buf){0});
    else
        timer_start(request->poll_timer, poll_seconds);
}

void dmodex_serve(struct server *server, struct rpc_id id,
                  const struct world *world, int rank, int timeout)
{
    struct dmodex_request *request = xcalloc(1, sizeof(*request));

    *request = (struct dmodex_request){
        .server = server,
        .id = id,
        .world = world,
        .rank = rank,
        .deadline = timeout ? timer_now() + timeout : 0,
        .poll_timer = timer_create_oneshot(server->world_table->config.loop,
                                           poll_cb, request),
    };
    TAILQ_INSERT_TAIL(&server->dmodex_requests, request, entry);
    timer_start(request->poll_timer, poll_seconds);
    dmodex_request_submit(request, (pmix_rank_t)rank, upcall_data);
}

void dmodex_requests_end(const struct server *server, const struct world *world)
{
    struct dmodex_request *request = NULL;

    TAILQ_FOREACH (request, &server->dmodex_requests, entry) {
        if (!request->has_replied && request->world == world)
            dmodex_request_reply(request, PMIX_ERR_NOT_FOUND, NULL);
    }
}

void dmodex_requests_destroy(struct server *server)
{
    for (struct dmodex_request *next = TAILQ_FIRST(&server->dmodex_requests);
         next;) {
        struct dmodex_request *request = next;

        next = TAILQ_NEXT(request, entry);
        dmodex_request_destroy(request);
    }
}
