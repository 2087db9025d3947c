/* Completes upcalls, so that OpenPMIx sends its reply to the rank.
 *
 * Some OpenPMIx releases queue that reply on whichever thread completes the
 * upcall, without taking a lock.  Completions therefore run on OpenPMIx's own
 * thread. */
#include "pmix/server_private.h"

struct reply {
    pmix_op_cbfunc_t status_callback;
    pmix_info_cbfunc_t infolist_callback;
    void *arg;
    pmix_status_t status;
    pmix_data_array_t infolist;
};

/* OpenPMIx has no public way to run a callback on its thread.  Deregistering a
 * nonexistent client does only that. */
void openpmix_threadshift(pmix_op_cbfunc_t callback, void *arg)
{
    static const pmix_proc_t nonexistent = {.nspace = PACKAGE_NAME ".nobody"};

    PMIx_server_deregister_client(&nonexistent, callback, arg);
}

bool reply_threadshift(pmix_op_cbfunc_t callback, void *arg)
{
    if (server_get()->is_closed)
        return false;
    openpmix_threadshift(callback, arg);
    return true;
}

static void reply_destroy(void *arg)
{
    struct reply *reply = arg;

    if (reply->infolist.array)
        PMIx_Data_array_destruct(&reply->infolist);
    free(reply);
}

static void upcall_reply(pmix_status_t unused, void *arg)
{
    struct reply *reply = arg;

    if (reply->infolist_callback) {
        reply->infolist_callback(reply->status, reply->infolist.array,
                                 reply->infolist.size, reply->arg,
                                 reply_destroy, reply);
    } else {
        reply->status_callback(reply->status, reply->arg);
        reply_destroy(reply);
    }
}

void reply_status(pmix_op_cbfunc_t callback, void *arg, pmix_status_t status)
{
    struct reply *reply = xcalloc(1, sizeof(*reply));

    *reply = (struct reply){
        .status_callback = callback, .arg = arg, .status = status};
    if (!callback || !reply_threadshift(upcall_reply, reply))
        reply_destroy(reply);
}

void reply_infolist(pmix_info_cbfunc_t callback, void *arg,
                    pmix_status_t status, struct infolist *infolist)
{
    struct reply *reply = xcalloc(1, sizeof(*reply));
    pmix_status_t finished =
        infolist ? infolist_finish(infolist, &reply->infolist) : PMIX_SUCCESS;

    reply->infolist_callback = callback;
    reply->arg = arg;
    reply->status = finished == PMIX_SUCCESS ? status : finished;
    if (!reply_threadshift(upcall_reply, reply))
        reply_destroy(reply);
}

/* Every OpenPMIx release moves a modex callback to its own thread, so this
 * function can call it directly. */
void reply_data(pmix_modex_cbfunc_t callback, void *arg, pmix_status_t status,
                const char *data, size_t length)
{
    struct buf copy = {0};

    if (server_get()->is_closed)
        return;
    if (status == PMIX_SUCCESS)
        buf_append(&copy, data, length);
    callback(status, copy.data, copy.length, arg, copy.data ? free : NULL,
             copy.data);
}
