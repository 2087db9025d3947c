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
    const struct world *world =
        server_find_world(server_get(), call->proc.nspace);

    if (!world || call->proc.rank >= (pmix_rank_t)world->plan->rank_count)
        answer_cb(PMIX_ERR_NOT_FOUND, NULL, 0, call);
    else
        server_fetch(world, (int)call->proc.rank,
                     (struct subject){.timeout = call->timeout}, answer_cb,
                     call);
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
