/* Some releases of the library queue the reply to a rank on whichever thread
 * completes the upcall, and take no lock.  So completions go to its own thread.
 */
#include "pmix/server_private.h"

struct answer {
    pmix_op_cbfunc_t status_callback;
    pmix_info_cbfunc_t keys_callback;
    void *arg;
    pmix_status_t status;
    pmix_data_array_t keys;
};

/* It has no call for this, but forgetting a client that never was does no more.
 */
bool answer_later(pmix_op_cbfunc_t callback, void *arg)
{
    static const pmix_proc_t nobody = {.nspace = PACKAGE_NAME ".nobody"};

    if (server_get()->is_closed)
        return false;
    PMIx_server_deregister_client(&nobody, callback, arg);
    return true;
}

static void answer_destroy(void *arg)
{
    struct answer *answer = arg;

    if (answer->keys.array)
        PMIx_Data_array_destruct(&answer->keys);
    free(answer);
}

static void upcall_answer(pmix_status_t unused, void *arg)
{
    struct answer *answer = arg;

    if (answer->keys_callback) {
        answer->keys_callback(answer->status, answer->keys.array,
                              answer->keys.size, answer->arg, answer_destroy,
                              answer);
    } else {
        answer->status_callback(answer->status, answer->arg);
        answer_destroy(answer);
    }
}

void answer_status(pmix_op_cbfunc_t callback, void *arg, pmix_status_t status)
{
    struct answer *answer = xcalloc(1, sizeof(*answer));

    *answer = (struct answer){
        .status_callback = callback, .arg = arg, .status = status};
    if (!callback || !answer_later(upcall_answer, answer))
        answer_destroy(answer);
}

void answer_keys(pmix_info_cbfunc_t callback, void *arg, pmix_status_t status,
                 struct keys *keys)
{
    struct answer *answer = xcalloc(1, sizeof(*answer));
    pmix_status_t finished =
        keys ? keys_finish(keys, &answer->keys) : PMIX_SUCCESS;

    answer->keys_callback = callback;
    answer->arg = arg;
    answer->status = finished == PMIX_SUCCESS ? status : finished;
    if (!answer_later(upcall_answer, answer))
        answer_destroy(answer);
}

/* Every release moves these to its thread by itself. */
void answer_data(pmix_modex_cbfunc_t callback, void *arg, pmix_status_t status,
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
