/* The upcall for PMIx_Group_construct and PMIx_Group_destruct.  Both are fences
 * that are identified by the group's name.
 *
 * Each server proposes a context id that no other server can propose, and the
 * lowest is used.  Groups may therefore overlap and form concurrently, with no
 * central allocator at slot 0. */
#include "pmix/info.h"
#include "pmix/server_private.h"

struct group_call {
    bool is_construct;
    char *name;
    pmix_proc_t *procs;
    size_t proc_count;
    bool wants_context;
    bool has_failed;
    bool is_unsupported;
    int timeout;
    struct buf member_info; /* as packed by OpenPMIx */
    pmix_info_cbfunc_t callback;
    void *arg;
    struct proc_set proc_set;
};

static void call_complete(struct group_call *call, pmix_status_t status,
                          struct infolist *infolist)
{
    reply_infolist(call->callback, call->arg, status, infolist);
    proc_set_release(&call->proc_set);
    buf_release(&call->member_info);
    free(call->procs);
    free(call->name);
    free(call);
}

/* Complete a construct.  Each server has contributed its slot, its serial
 * number and its members' info. */
static void call_complete_construct(struct group_call *call,
                                    struct reader *contributions)
{
    size_t slot_count =
        (size_t)mesh_slot_count(server_get()->world_table->config.mesh);
    size_t context = SIZE_MAX;
    struct buf joined = {0};
    struct infolist infolist = infolist_start();

    while (contributions->left > 0 && !contributions->failed) {
        size_t slot = (size_t)reader_int(contributions, 0, INT_MAX);
        size_t proposal =
            slot + slot_count * (size_t)reader_int(contributions, 1, INT_MAX);
        size_t length = 0;
        const char *bytes = reader_bytes(contributions, &length);

        context = proposal < context ? proposal : context;
        buf_append(&joined, bytes, length);
    }
    infolist_add(&infolist, PMIX_GROUP_MEMBERSHIP,
                 &(pmix_data_array_t){PMIX_PROC, call->proc_count, call->procs},
                 PMIX_DATA_ARRAY);
    if (call->wants_context)
        infolist_add(&infolist, PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
    if (joined.length > 0)
        infolist_add(&infolist, PMIX_GROUP_ENDPT_DATA,
                     &(pmix_byte_object_t){joined.data, joined.length},
                     PMIX_BYTE_OBJECT);
    buf_release(&joined);
    call_complete(call, contributions->failed ? PMIX_ERROR : PMIX_SUCCESS,
                  &infolist);
}

static void group_done_cb(const struct fence_outcome *outcome, void *arg)
{
    struct group_call *call = arg;
    struct reader contributions = reader_of(outcome->data, outcome->length);

    if (outcome->result == FENCE_COMPLETE && call->is_construct)
        call_complete_construct(call, &contributions);
    else
        call_complete(call, fence_result_to_status(outcome->result), NULL);
}

static void call_enter(struct group_call *call, struct server *server)
{
    char *kind = xasprintf(
        "%s %s", call->is_construct ? "construct" : "destruct", call->name);
    struct buf data = {0};

    if (call->is_construct) {
        server->group_serial = server->group_serial % INT_MAX + 1;
        buf_pack_int(&data, mesh_slot(server->world_table->config.mesh));
        buf_pack_int(&data, server->group_serial);
        buf_pack_bytes(&data, call->member_info.data, call->member_info.length);
    }
    collective_enter(server->world_table,
                     &(struct collective_entry){
                         .kind = kind,
                         .proc_set = &call->proc_set,
                         .data = &data,
                         .has_failed = call->has_failed,
                         .timeout = timeout_ahead_of_library(call->timeout)},
                     group_done_cb, call);
    buf_release(&data);
    free(kind);
}

static void group_cb(void *arg)
{
    struct group_call *call = arg;

    if (call->is_unsupported)
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL);
    else if (procs_resolve(&call->proc_set, call->procs, call->proc_count) < 0)
        call_complete(call, PMIX_ERR_NOT_FOUND, NULL);
    else
        call_enter(call, server_get());
}

/* DATA starts with all that the members have ever put, which PMIx_Get can
 * retrieve on demand.  Keep only the rest: the members' info for this group. */
static void call_copy_member_info(struct group_call *call,
                                  const pmix_byte_object_t *data)
{
    struct reader reader = reader_of(data->bytes, data->size);
    pmix_byte_object_t puts = {0};

    item_unpack(&(uint32_t){0}, PMIX_UINT32, &reader);
    item_unpack(&puts, PMIX_BYTE_OBJECT, &reader);
    free(puts.bytes);
    if (!reader.failed)
        buf_append(&call->member_info, reader.next, reader.left);
}

static void call_apply_info(struct group_call *call, const pmix_info_t *info)
{
    /* OpenPMIx handles these attributes itself. */
    static const char *const library_keys[] = {
        PMIX_GROUP_INFO, PMIX_GROUP_LOCAL_ONLY, PMIX_EMBED_BARRIER, NULL};

    if (info_is(info, PMIX_TIMEOUT))
        call->timeout = info_to_int(info);
    else if (info_is(info, PMIX_GROUP_ASSIGN_CONTEXT_ID))
        call->wants_context |= info_to_bool(info);
    else if (info_is(info, PMIX_LOCAL_COLLECTIVE_STATUS))
        call->has_failed |= info->value.data.status != PMIX_SUCCESS;
    else if (info_is(info, PMIX_GROUP_ENDPT_DATA) &&
             info->value.type == PMIX_BYTE_OBJECT)
        call_copy_member_info(call, &info->value.data.bo);
    else if (!info_is_among(info, library_keys))
        call->is_unsupported |=
            unsupported_info("PMIx_Group_construct", info) < 0;
}

static bool info_has_local_only(const pmix_info_t info[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (info_is(&info[i], PMIX_GROUP_LOCAL_ONLY))
            return info_to_bool(&info[i]);
    }
    return false;
}

static pmix_status_t upcall_group(pmix_group_operation_t operation, char name[],
                                  const pmix_proc_t procs[], size_t proc_count,
                                  const pmix_info_t info[], size_t info_count,
                                  pmix_info_cbfunc_t callback, void *arg)
{
    /* All members are local and have entered.  Complete at once, because
     * OpenPMIx 5.0 would repeat the upcall if it were completed later. */
    if (operation == PMIX_GROUP_DESTRUCT &&
        info_has_local_only(info, info_count))
        return PMIX_OPERATION_SUCCEEDED;

    struct group_call *call = xcalloc(1, sizeof(*call));
    *call = (struct group_call){
        .is_construct = operation == PMIX_GROUP_CONSTRUCT,
        .name = xstrdup(name),
        .procs = procs_copy(procs, proc_count),
        .proc_count = proc_count,
        .callback = callback,
        .arg = arg,
    };
    for (size_t i = 0; i < info_count; i++)
        call_apply_info(call, &info[i]);
    server_post(group_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_group(pmix_server_module_t *table)
{
    table->group = upcall_group;
}
