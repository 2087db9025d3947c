/* PMIx_Query_info, for the keys of the installed header: where does a rank
 * run?  Only its own island knows, so we fetch its place from there. */
#include <string.h>

#include "serve/keyset.h"
#include "serve/upcall.h"

/* One query: some keys of one rank. */
struct question {
    struct query_call *call;
    pmix_proc_t proc;
    struct strv keys;
    struct place *fetched;
};

struct query_call {
    struct question *questions;
    size_t count;
    size_t awaited;
    bool is_partial; /* it has a key that is not ours */
    pmix_info_cbfunc_t callback;
    void *arg;
};

static void call_destroy(struct query_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        strv_release(&call->questions[i].keys);
        place_destroy(call->questions[i].fetched);
    }
    free(call->questions);
    free(call);
}

/* NULL unless the question is about a rank that exists. */
static const struct world *question_world(const struct question *question)
{
    const struct world *world =
        server_find_world(server_get(), question->proc.nspace);

    return world && question->proc.rank < (pmix_rank_t)world->plan->rank_count
               ? world
               : NULL;
}

/* Returns whether there was an answer to add. */
static bool question_answer(const struct question *question, struct keys *keys)
{
    const struct world *world = question_world(question);
    int rank = (int)question->proc.rank;

    if (!world || (!question->fetched && !world->places[rank]))
        return false;
    for (size_t i = 0; i < question->keys.count; i++)
        keys_add_of_place(keys, question->keys.items[i], world->plan, rank,
                          question->fetched ? question->fetched
                                            : world->places[rank]);
    return true;
}

static void array_release_cb(void *array)
{
    PMIx_Data_array_destruct(array);
    free(array);
}

static void call_complete(const struct query_call *call)
{
    pmix_data_array_t *array = xcalloc(1, sizeof(*array));
    struct keys keys = keys_start();

    for (size_t i = 0; i < call->count; i++) {
        if (!question_answer(&call->questions[i], &keys))
            keys.status = PMIX_ERR_NOT_FOUND;
    }
    pmix_status_t status = keys_finish(&keys, array);
    if (status == PMIX_SUCCESS) {
        call->callback(call->is_partial ? PMIX_ERR_PARTIAL_SUCCESS : status,
                       array->array, array->size, call->arg, array_release_cb,
                       array);
    } else {
        call->callback(status, NULL, 0, call->arg, NULL, NULL);
        free(array);
    }
}

static void call_count_down(struct query_call *call)
{
    if (--call->awaited > 0)
        return;
    if (!server_get()->is_closed)
        call_complete(call);
    call_destroy(call);
}

static void fetched_cb(int status, const char *data, size_t length, void *arg)
{
    struct question *question = arg;
    struct reader reader = reader_of(data, length);
    struct place *place = place_unpack(&reader);

    if (status == PMIX_SUCCESS && reader_finished(&reader))
        question->fetched = place;
    else
        place_destroy(place);
    call_count_down(question->call);
}

static void query_cb(void *arg)
{
    struct query_call *call = arg;

    call->awaited = 1;
    for (size_t i = 0; i < call->count; i++) {
        struct question *question = &call->questions[i];
        const struct world *world = question_world(question);
        int rank = (int)question->proc.rank;

        if (world && !world->places[rank]) {
            call->awaited++;
            server_fetch(world, rank, (struct subject){.wants_place = true},
                         fetched_cb, question);
        }
    }
    call_count_down(call);
}

/* -1 if INFO is required and we do not know it. */
static int question_take_qualifier(struct question *question,
                                   const pmix_info_t *info)
{
    const pmix_value_t *value = &info->value;

    if (strcmp(info->key, PMIX_PROCID) == 0 && value->type == PMIX_PROC)
        question->proc = *value->data.proc;
    else if (strcmp(info->key, PMIX_NSPACE) == 0 &&
             value->type == PMIX_STRING && value->data.string)
        snprintf(question->proc.nspace, sizeof(question->proc.nspace), "%s",
                 value->data.string);
    else if (strcmp(info->key, PMIX_RANK) == 0)
        question->proc.rank = value->data.rank;
    else if (strcmp(info->key, PMIX_QUERY_REFRESH_CACHE) != 0 &&
             (info->flags & PMIX_INFO_REQD))
        return -1;
    return 0;
}

/* -1 if it cannot be served. */
static int call_add_query(struct query_call *call, const pmix_query_t *query)
{
    struct question question = {.call = call, .proc.rank = PMIX_RANK_INVALID};
    int rc = 0;

    for (size_t i = 0; i < query->nqual; i++)
        rc |= question_take_qualifier(&question, &query->qualifiers[i]);
    for (char **key = query->keys; key && *key; key++) {
        if (key_is_of_place(*key))
            strv_append(&question.keys, *key);
        else
            call->is_partial = true;
    }
    if (question.keys.count > 0)
        call->questions[call->count++] = question;
    return rc;
}

/* ASKER may be the server itself, so a query must name its rank. */
pmix_status_t upcall_query(pmix_proc_t *asker, pmix_query_t *queries,
                           size_t count, pmix_info_cbfunc_t callback, void *arg)
{
    struct query_call *call = xcalloc(1, sizeof(*call));
    int rc = 0;

    call->questions = xcalloc(count, sizeof(struct question));
    call->callback = callback;
    call->arg = arg;
    for (size_t i = 0; i < count; i++)
        rc |= call_add_query(call, &queries[i]);
    if (rc < 0 || call->count == 0) {
        call_destroy(call);
        return PMIX_ERR_NOT_SUPPORTED;
    }
    mailbox_post(server_get()->mailbox, query_cb, call);
    return PMIX_SUCCESS;
}
