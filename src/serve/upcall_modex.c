/* Direct modex: a rank wants another island's rank's data, which no fence has
 * brought.  We ask that rank's server; lookup.c answers there. */
#include <string.h>

#include "serve/upcall.h"

struct modex_call {
    pmix_proc_t proc;
    int timeout;
    pmix_modex_cbfunc_t callback;
    void *arg;
};

static void answer_cb(int status, const char *data, size_t length, void *arg)
{
    struct modex_call *call = arg;

    server_deliver(call->callback, call->arg, status, data, length);
    free(call);
}

static void modex_cb(void *arg)
{
    struct modex_call *call = arg;
    const struct server *server = server_get();
    const struct world *world = server_find_world(server, call->proc.nspace);
    struct buf question = {0};

    if (!world || call->proc.rank >= (pmix_rank_t)world->plan->rank_count) {
        answer_cb(PMIX_ERR_NOT_FOUND, NULL, 0, call);
        return;
    }
    int rank = (int)call->proc.rank;
    buf_pack_string(&question, world->name);
    buf_pack_int(&question, rank);
    buf_pack_int(&question, call->timeout);
    fetches_ask(server->fetches, plan_server_of(world->plan, rank), &question,
                answer_cb, call);
    buf_release(&question);
}

pmix_status_t upcall_direct_modex(const pmix_proc_t *proc,
                                  const pmix_info_t info[], size_t info_count,
                                  pmix_modex_cbfunc_t callback, void *arg)
{
    struct modex_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct modex_call){.proc = *proc, .callback = callback, .arg = arg};
    for (size_t i = 0; i < info_count; i++) {
        if (strcmp(info[i].key, PMIX_TIMEOUT) == 0)
            call->timeout = info_to_seconds(&info[i]);
    }
    mailbox_post(server_get()->mailbox, modex_cb, call);
    return PMIX_SUCCESS;
}
