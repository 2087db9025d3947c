/* The OpenPMIx upcalls for a rank that connects, finalizes or aborts. */
#include <string.h>

#include "pmix/server_private.h"

enum { ABORT_TEXT_MAX = 512 };

struct state_call {
    pmix_proc_t proc;
    enum client_state state;
    int release;
};

struct abort_call {
    pmix_proc_t proc;
    int code;
    char *text;
    pmix_op_cbfunc_t callback;
    void *arg;
    TAILQ_ENTRY(abort_call) entry;
};

static void state_cb(void *arg)
{
    struct state_call *call = arg;
    struct world *world = server_world_of(&call->proc);

    /* A world may have been deferred since this client was accepted. */
    if (call->state == CLIENT_ACTIVE)
        registration_complete(server_get()->registration);
    if (world) {
        world->has_pmix_client = true;
        world->clients[call->proc.rank].pmix_release = call->release;
        world_set_state(world, (int)call->proc.rank, call->state);
    }
    free(call);
}

/* The state change is posted before the rank gets its reply. */
static pmix_status_t state_post(const pmix_proc_t *proc,
                                enum client_state state)
{
    struct state_call *call = xcalloc(1, sizeof(*call));

    *call = (struct state_call){*proc, state, 0};
    if (state == CLIENT_ACTIVE)
        call->release =
            dead_clients_release_of(server_get()->dead_clients, proc);
    dead_clients_note_state(server_get()->dead_clients, proc,
                            state == CLIENT_ACTIVE);
    server_post(state_cb, call);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t upcall_connected(const pmix_proc_t *proc, void *unused,
                                      pmix_op_cbfunc_t callback, void *arg)
{
    return state_post(proc, CLIENT_ACTIVE);
}

static pmix_status_t upcall_finalized(const pmix_proc_t *proc, void *unused,
                                      pmix_op_cbfunc_t callback, void *arg)
{
    return state_post(proc, CLIENT_FINALIZED);
}

static void abort_call_destroy(struct abort_call *call)
{
    free(call->text);
    free(call);
}

static void abort_cb(void *arg)
{
    struct abort_call *call = arg;
    const struct world *world = server_world_of(&call->proc);

    TAILQ_INSERT_TAIL(&server_get()->aborts, call, entry);
    if (world)
        world->ops->aborted((int)call->proc.rank, call->code, call->text,
                            world->arg);
}

void aborts_end(struct server *server, const char *nspace)
{
    for (struct abort_call *next = TAILQ_FIRST(&server->aborts); next;) {
        struct abort_call *call = next;

        next = TAILQ_NEXT(call, entry);
        if (nspace && strcmp(call->proc.nspace, nspace) != 0)
            continue;
        if (nspace)
            reply_status(call->callback, call->arg, PMIX_SUCCESS);
        TAILQ_REMOVE(&server->aborts, call, entry);
        abort_call_destroy(call);
    }
}

/* An abort ends the whole job, whichever TARGETS it names; the standard allows
 * that.  The rank is killed with the others before it gets a reply, so they do
 * not see it exit first and print errors of their own. */
static pmix_status_t upcall_abort(const pmix_proc_t *proc, void *unused,
                                  int code, const char text[],
                                  pmix_proc_t targets[], size_t target_count,
                                  pmix_op_cbfunc_t callback, void *arg)
{
    struct abort_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct abort_call){.proc = *proc,
                            .code = code,
                            .text = xstrndup(text ? text : "", ABORT_TEXT_MAX),
                            .callback = callback,
                            .arg = arg};
    /* OpenPMIx would print an error at the reply to a deregistered client. */
    dead_clients_note_state(server_get()->dead_clients, proc, false);
    server_post(abort_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_client(pmix_server_module_t *table)
{
    table->client_connected = upcall_connected;
    table->client_finalized = upcall_finalized;
    table->abort = upcall_abort;
}
