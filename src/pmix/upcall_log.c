/* The upcall for PMIx_Log.  It supports two channels: the job's stdout and
 * stderr. */
#include "pmix/info.h"
#include "pmix/server_private.h"

struct log_call {
    struct buf texts[2]; /* for stdout and stderr */
    int outstanding;
    pmix_status_t status;
    pmix_op_cbfunc_t callback;
    void *arg;
};

static void call_count_down(struct log_call *call)
{
    if (--call->outstanding > 0)
        return;
    reply_status(call->callback, call->arg, call->status);
    buf_release(&call->texts[0]);
    buf_release(&call->texts[1]);
    free(call);
}

static void written_cb(int status, struct reader *reply, void *arg)
{
    struct log_call *call = arg;

    if (status != 0)
        call->status = PMIX_ERR_OUT_OF_RESOURCE;
    call_count_down(call);
}

static void log_cb(void *arg)
{
    struct log_call *call = arg;

    call->outstanding = 1;
    for (size_t i = 0;
         i < COUNT_OF(call->texts) && call->status == PMIX_SUCCESS; i++) {
        if (call->texts[i].length > 0) {
            call->outstanding++;
            world_table_log(server_get()->world_table, i == 1,
                            call->texts[i].data, written_cb, call);
        }
    }
    call_count_down(call);
}

/* Append ENTRY's text to CALL.  Return false if ENTRY is not a string for
 * stdout or stderr. */
static bool call_add_entry(struct log_call *call, const pmix_info_t *entry)
{
    const char *text = info_to_string(entry);
    struct buf *out = &call->texts[info_is(entry, PMIX_LOG_STDERR)];

    if (!text ||
        !(info_is(entry, PMIX_LOG_STDOUT) || info_is(entry, PMIX_LOG_STDERR))) {
        if (unsupported_info("PMIx_Log", entry) < 0)
            call->status = PMIX_ERR_NOT_SUPPORTED;
        return false;
    }
    buf_printf(out, "%s", text);
    if (out->length > 0 && out->data[out->length - 1] != '\n')
        buf_append(out, "\n", 1);
    return true;
}

static void upcall_log(const pmix_proc_t *proc, const pmix_info_t entries[],
                       size_t entry_count, const pmix_info_t info[],
                       size_t info_count, pmix_op_cbfunc_t callback, void *arg)
{
    /* These attributes are ignored silently unless they are required. */
    static const char *const ignored_keys[] = {
        PMIX_LOG_SOURCE, PMIX_LOG_TIMESTAMP, "pmix.log.agg",
        "pmix.log.key",  "pmix.log.val",     NULL};
    struct log_call *call = xcalloc(1, sizeof(*call));
    bool wants_one = false;
    bool has_any = false;

    *call = (struct log_call){.callback = callback, .arg = arg};
    for (size_t i = 0; i < info_count; i++) {
        if (info_is(&info[i], PMIX_LOG_ONCE))
            wants_one = info_to_bool(&info[i]);
        else if ((!info_is_among(&info[i], ignored_keys) ||
                  info_is_required(&info[i])) &&
                 unsupported_info("PMIx_Log", &info[i]) < 0)
            call->status = PMIX_ERR_NOT_SUPPORTED;
    }
    for (size_t i = 0; i < entry_count && !(wants_one && has_any); i++)
        has_any |= call_add_entry(call, &entries[i]);
    if (!has_any)
        call->status = PMIX_ERR_NOT_SUPPORTED;
    server_post(log_cb, call);
}

void upcalls_add_log(pmix_server_module_t *table)
{
    table->log = upcall_log;
}
