/* The upcalls for PMIx_Publish, PMIx_Lookup and PMIx_Unpublish.  Each becomes a
 * request to the job's name server, which runs in slot 0. */
#include "base/text.h"
#include "pmix/info.h"
#include "pmix/server_private.h"

struct name_call {
    pmix_proc_t proc;
    struct name_request name_request;
    pmix_status_t status;
    size_t key_count;
    /* Exactly one of the two callbacks is set. */
    pmix_op_cbfunc_t status_callback;
    pmix_lookup_cbfunc_t lookup_callback;
    void *arg;
    pmix_pdata_t *found;
    size_t found_count;
};

static void call_destroy(struct name_call *call)
{
    for (size_t i = 0; i < call->found_count; i++)
        PMIx_Value_destruct(&call->found[i].value);
    free(call->found);
    buf_release(&call->name_request.entries);
    free(call);
}

static void upcall_complete(pmix_status_t unused, void *arg)
{
    struct name_call *call = arg;

    if (call->lookup_callback)
        call->lookup_callback(call->status, call->found, call->found_count,
                              call->arg);
    else
        call->status_callback(call->status, call->arg);
    call_destroy(call);
}

static void call_complete(struct name_call *call, pmix_status_t status)
{
    call->status = status;
    if (!reply_threadshift(upcall_complete, call))
        call_destroy(call);
}

static void call_unpack_found(struct name_call *call, struct reader *reply)
{
    struct name_entry name_entry;

    call->found = xcalloc(call->key_count, sizeof(*call->found));
    while (call->found_count < call->key_count &&
           name_entry_unpack(&name_entry, reply)) {
        pmix_pdata_t *found = &call->found[call->found_count];
        struct reader value = reader_of(name_entry.value, name_entry.length);

        world_sibling_name(TAILQ_FIRST(&server_get()->world_table->worlds),
                           name_entry.world, found->proc.nspace);
        found->proc.rank = (pmix_rank_t)name_entry.rank;
        snprintf(found->key, sizeof(found->key), "%s", name_entry.key);
        item_unpack(&found->value, PMIX_VALUE, &value);
        call->found_count += !value.failed;
    }
}

/* A lookup that finds only some keys reports success, because OpenPMIx returns
 * no data to the rank with any other status. */
static void reply_cb(int status, struct reader *reply, void *arg)
{
    static const pmix_status_t statuses[] = {
        [NAME_STATUS_DONE] = PMIX_SUCCESS,
        [NAME_STATUS_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
        [NAME_STATUS_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
        [NAME_STATUS_TIMED_OUT] = PMIX_ERR_TIMEOUT,
        [NAME_STATUS_FULL] = PMIX_ERR_OUT_OF_RESOURCE,
    };
    struct name_call *call = arg;

    if (status == NAME_STATUS_DONE && call->lookup_callback)
        call_unpack_found(call, reply);
    call_complete(call, (size_t)status < COUNT_OF(statuses) ? statuses[status]
                                                            : PMIX_ERR_UNREACH);
}

static void name_request_cb(void *arg)
{
    struct name_call *call = arg;
    struct world *world = server_world_of(&call->proc);

    if (call->status != PMIX_SUCCESS || !world)
        call_complete(call, world ? call->status : PMIX_ERR_NOT_FOUND);
    else
        world_table_send_name_request(server_get()->world_table, world,
                                      (int)call->proc.rank, &call->name_request,
                                      reply_cb, call);
}

/* No process outside the job can look names up, so the job is the widest range.
 *
 * Open MPI 5.0's MPI_Lookup_name passes an uninitialized range unless the user
 * asks for the session or the namespace.  A lookup therefore ignores any other
 * range that is not required. */
static void call_apply_range(struct name_call *call, const pmix_info_t *info)
{
    int range = info_to_int(info);
    bool is_wide = range == PMIX_RANGE_UNDEF || range == PMIX_RANGE_SESSION ||
                   range == PMIX_RANGE_GLOBAL;

    if (call->name_request.kind == NAME_LOOKUP && !info_is_required(info) &&
        range != PMIX_RANGE_NAMESPACE)
        return;
    if (range == PMIX_RANGE_NAMESPACE)
        call->name_request.range = RANGE_WORLD;
    else if (range == PMIX_RANGE_LOCAL)
        call->name_request.range = RANGE_NODE;
    else if (range == PMIX_RANGE_PROC_LOCAL)
        call->name_request.range = RANGE_RANK;
    else if (!is_wide)
        call->status = unsupported_call("a published name with a custom range");
}

static enum lifetime persistence_to_lifetime(int persistence)
{
    if (persistence == PMIX_PERSIST_FIRST_READ)
        return LIFETIME_FIRST_READ;
    if (persistence == PMIX_PERSIST_PROC)
        return LIFETIME_RANK;
    return persistence == PMIX_PERSIST_APP ? LIFETIME_APP : LIFETIME_JOB;
}

/* Return how many names a lookup waits for.  PMIX_WAIT may be a flag, or a
 * count in which 0 means all. */
static int call_count_wanted(const struct name_call *call,
                             const pmix_info_t *wait)
{
    int count = info_to_int(wait);

    if (wait->value.type == PMIX_BOOL && !info_to_bool(wait))
        return 0;
    return count > 0 && (size_t)count < call->key_count ? count
                                                        : (int)call->key_count;
}

static void call_apply_directive(struct name_call *call, const char *name,
                                 const pmix_info_t *info)
{
    if (info_is(info, PMIX_RANGE))
        call_apply_range(call, info);
    else if (info_is(info, PMIX_PERSISTENCE))
        call->name_request.lifetime =
            persistence_to_lifetime(info_to_int(info));
    else if (info_is(info, PMIX_TIMEOUT))
        call->name_request.timeout = info_to_int(info);
    else if (info_is(info, PMIX_WAIT))
        call->name_request.wanted = call_count_wanted(call, info);
    else if (unsupported_info(name, info) < 0)
        call->status = PMIX_ERR_NOT_SUPPORTED;
}

static void call_add_name(struct name_call *call, const pmix_info_t *info)
{
    struct buf value = {0};

    if (item_pack(&info->value, PMIX_VALUE, &value) != PMIX_SUCCESS)
        call->status = PMIX_ERR_BAD_PARAM;
    name_entry_pack(&(struct name_entry){.key = info->key,
                                         .value = value.data,
                                         .length = value.length},
                    &call->name_request.entries);
    buf_release(&value);
}

static struct name_call *call_create(enum name_request_kind kind,
                                     const pmix_proc_t *proc, char *const *keys,
                                     void *arg)
{
    struct name_call *call = xcalloc(1, sizeof(*call));

    *call = (struct name_call){
        .proc = *proc,
        .name_request = {.kind = kind, .lifetime = LIFETIME_APP},
        .arg = arg};
    for (; keys && *keys; keys++, call->key_count++)
        name_entry_pack(&(struct name_entry){.key = *keys},
                        &call->name_request.entries);
    return call;
}

/* INFO mixes the names to publish with directives.  The standard reserves the
 * prefix "pmix.", which identifies the directives. */
static pmix_status_t upcall_publish(const pmix_proc_t *proc,
                                    const pmix_info_t info[], size_t count,
                                    pmix_op_cbfunc_t callback, void *arg)
{
    struct name_call *call = call_create(NAME_PUBLISH, proc, NULL, arg);

    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(info[i].key, "pmix."))
            call_apply_directive(call, "PMIx_Publish", &info[i]);
        else
            call_add_name(call, &info[i]);
    }
    call->status_callback = callback;
    server_post(name_request_cb, call);
    return PMIX_SUCCESS;
}

static pmix_status_t upcall_lookup(const pmix_proc_t *proc, char **keys,
                                   const pmix_info_t info[], size_t count,
                                   pmix_lookup_cbfunc_t callback, void *arg)
{
    struct name_call *call = call_create(NAME_LOOKUP, proc, keys, arg);

    for (size_t i = 0; i < count; i++)
        call_apply_directive(call, "PMIx_Lookup", &info[i]);
    call->lookup_callback = callback;
    server_post(name_request_cb, call);
    return PMIX_SUCCESS;
}

static pmix_status_t upcall_unpublish(const pmix_proc_t *proc, char **keys,
                                      const pmix_info_t info[], size_t count,
                                      pmix_op_cbfunc_t callback, void *arg)
{
    struct name_call *call = call_create(NAME_UNPUBLISH, proc, keys, arg);

    for (size_t i = 0; i < count; i++)
        call_apply_directive(call, "PMIx_Unpublish", &info[i]);
    call->status_callback = callback;
    server_post(name_request_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_publish(pmix_server_module_t *table)
{
    table->publish = upcall_publish;
    table->lookup = upcall_lookup;
    table->unpublish = upcall_unpublish;
}
