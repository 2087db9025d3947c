/* The requesting side of direct modex.  When a rank needs a remote rank's data
 * that no fence has delivered, OpenPMIx makes this upcall.  The request goes to
 * the remote rank's PMIx server, where dmodex_server.c handles it. */
#include "pmix/info.h"
#include "pmix/server_private.h"

struct modex_call {
    pmix_proc_t proc;
    int timeout;
    bool is_unsupported;
    pmix_modex_cbfunc_t callback;
    void *arg;
};

static void call_complete(struct modex_call *call, pmix_status_t status,
                          const char *data, size_t length)
{
    reply_data(call->callback, call->arg, status, data, length);
    free(call);
}

static void reply_cb(int status, struct reader *reply, void *arg)
{
    call_complete(arg, status == RPC_UNSERVED ? PMIX_ERR_UNREACH : status,
                  reply->next, reply->left);
}

static void modex_cb(void *arg)
{
    struct modex_call *call = arg;
    const struct world *world = server_world_of(&call->proc);

    if (call->is_unsupported)
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL, 0);
    else if (!world)
        call_complete(call, PMIX_ERR_NOT_FOUND, NULL, 0);
    else
        server_call(world, (int)call->proc.rank, RPC_DMODEX, call->timeout,
                    reply_cb, call);
}

static pmix_status_t
upcall_direct_modex(const pmix_proc_t *proc, const pmix_info_t info[],
                    size_t info_count, pmix_modex_cbfunc_t callback, void *arg)
{
    /* OpenPMIx handles these attributes itself. */
    static const char *const library_keys[] = {
        PMIX_REQUIRED_KEY,       PMIX_OPTIONAL,          PMIX_IMMEDIATE,
        PMIX_DATA_SCOPE,         PMIX_GET_REFRESH_CACHE, PMIX_GET_STATIC_VALUES,
        PMIX_GET_POINTER_VALUES, PMIX_GROUP_CONTEXT_ID,  NULL};
    struct modex_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct modex_call){.proc = *proc, .callback = callback, .arg = arg};
    for (size_t i = 0; i < info_count; i++) {
        if (info_is(&info[i], PMIX_TIMEOUT))
            call->timeout = info_to_int(&info[i]);
        else if (!info_is_among(&info[i], library_keys))
            call->is_unsupported |= unsupported_info("PMIx_Get", &info[i]) < 0;
    }
    server_post(modex_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_dmodex(pmix_server_module_t *table)
{
    table->direct_modex = upcall_direct_modex;
}
