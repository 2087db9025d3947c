/* The upcall for PMIx_Query_info.  Each key becomes a query_item (see
 * query_keys.h), and the items' results are combined into one reply. */
#include "pmix/info.h"
#include "pmix/query_keys.h"
#include "pmix/server_private.h"

struct entry {
    struct query_call *call;
    struct query_item item;
};

struct query_call {
    struct entry *entries;
    size_t count;
    int outstanding;
    bool is_partial; /* some key is not supported */
    bool is_unsupported;
    pmix_info_cbfunc_t callback;
    void *arg;
};

static void call_complete(const struct query_call *call)
{
    struct infolist infolist = infolist_start();
    size_t result_count = 0;

    for (size_t i = 0; i < call->count && !call->is_unsupported; i++)
        result_count +=
            query_item_add_result(&call->entries[i].item, &infolist);
    if (result_count == 0)
        infolist.status = call->is_unsupported || call->count == 0
                              ? PMIX_ERR_NOT_SUPPORTED
                              : PMIX_ERR_NOT_FOUND;
    reply_infolist(call->callback, call->arg,
                   call->is_partial || result_count < call->count
                       ? PMIX_ERR_PARTIAL_SUCCESS
                       : PMIX_SUCCESS,
                   &infolist);
}

static void call_count_down(struct query_call *call)
{
    if (--call->outstanding > 0)
        return;
    if (!server_get()->is_closed)
        call_complete(call);
    for (size_t i = 0; i < call->count; i++)
        query_item_release(&call->entries[i].item);
    free(call->entries);
    free(call);
}

static void reply_cb(int status, struct reader *reply, void *arg)
{
    struct entry *entry = arg;

    if (status == 0)
        buf_append(&entry->item.replies, reply->next, reply->left);
    call_count_down(entry->call);
}

static void query_cb(void *arg)
{
    struct query_call *call = arg;

    call->outstanding = 1;
    for (size_t i = 0; i < call->count && !call->is_unsupported; i++)
        call->outstanding += query_item_send_rpcs(&call->entries[i].item,
                                                  reply_cb, &call->entries[i]);
    call_count_down(call);
}

static void text_replace(char **text, const char *other)
{
    free(*text);
    *text = xstrdup(other);
}

/* Clients also pass a rank as a plain integer of the same size. */
static bool info_has_rank(const pmix_info_t *info)
{
    pmix_data_type_t type = info->value.type;

    return type == PMIX_PROC_RANK || type == PMIX_UINT32 || type == PMIX_UINT ||
           type == PMIX_INT32 || type == PMIX_INT;
}

/* Return -1 if INFO is required but not supported. */
static int query_item_apply_qualifier(struct query_item *item,
                                      const pmix_info_t *info)
{
    const char *text = info_to_string(info);

    if (info_is(info, PMIX_PROCID) && info->value.type == PMIX_PROC)
        item->proc = *info->value.data.proc;
    else if (info_is(info, PMIX_NSPACE) && text)
        snprintf(item->proc.nspace, sizeof(item->proc.nspace), "%s", text);
    else if (info_is(info, PMIX_RANK) && info_has_rank(info))
        item->proc.rank = info->value.data.rank;
    else if (info_is(info, PMIX_PSET_NAME) && text)
        text_replace(&item->pset, text);
    else if (info_is(info, PMIX_HOSTNAME) && text)
        text_replace(&item->host, text);
    else if (!info_is(info, PMIX_QUERY_REFRESH_CACHE))
        return unsupported_info("PMIx_Query_info", info);
    return 0;
}

static void call_add_item(struct query_call *call, const pmix_query_t *query,
                          const char *key)
{
    struct query_item item = {.key = xstrdup(key),
                              .proc.rank = PMIX_RANK_INVALID};

    for (size_t i = 0; i < query->nqual; i++)
        call->is_unsupported |=
            query_item_apply_qualifier(&item, &query->qualifiers[i]) < 0;
    call->entries =
        xrealloc(call->entries, call->count + 1, sizeof(*call->entries));
    call->entries[call->count++] = (struct entry){call, item};
}

static void call_add_query(struct query_call *call, const pmix_query_t *query)
{
    for (char **key = query->keys; key && *key; key++) {
        if (query_item_key_is_known(*key)) {
            call_add_item(call, query, *key);
        } else {
            char *what = xasprintf("PMIx_Query_info of '%s'", *key);

            unsupported_call(what);
            free(what);
            call->is_partial = true;
        }
    }
}

/* REQUESTER may be the server itself rather than the rank, so it is ignored: a
 * query must name its subject in a qualifier. */
static pmix_status_t upcall_query(pmix_proc_t *requester, pmix_query_t *queries,
                                  size_t count, pmix_info_cbfunc_t callback,
                                  void *arg)
{
    struct query_call *call = xcalloc(1, sizeof(*call));

    *call = (struct query_call){.callback = callback, .arg = arg};
    for (size_t i = 0; i < count; i++)
        call_add_query(call, &queries[i]);
    server_post(query_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_query(pmix_server_module_t *table)
{
    table->query = upcall_query;
}
