/* The upcall for PMIx_Group_construct and PMIx_Group_destruct.  Both are fences
 * that are identified by the group's name.
 *
 * Each server proposes a context id that no other server can propose, and the
 * lowest is used.  Groups may therefore overlap and form concurrently, with no
 * central allocator at slot 0. */
#include "pmix/group_info.h"
#include "pmix/info.h"
#include "pmix/release.h"
#include "pmix/server_private.h"

/* These attributes change a group's members or their order, so they cannot be
 * ignored even if they are optional.  Older headers lack some of the names. */
#define KEY_BOOTSTRAP "pmix.grp.btstrp"
static const char *const membership_keys[] = {KEY_BOOTSTRAP, "pmix.grp.add",
                                              "pmix.grp.finord", NULL};

struct group_call {
    bool is_construct;
    char *name;
    pmix_proc_t *procs;
    size_t proc_count;
    bool wants_context;
    bool has_failed;
    bool is_unsupported;
    int timeout;
    struct group_info member_info;
    pmix_info_cbfunc_t callback;
    void *arg;
    struct proc_set proc_set;
};

static void call_complete(struct group_call *call, pmix_status_t status,
                          struct infolist *infolist)
{
    reply_infolist(call->callback, call->arg, status, infolist);
    proc_set_release(&call->proc_set);
    group_info_release(&call->member_info);
    free(call->procs);
    free(call->name);
    free(call);
}

/* What the servers' contributions to a construct add up to. */
struct group {
    size_t context;
    bool is_unsupported;
    struct group_info member_info;
};

static void call_pack(const struct group_call *call, struct server *server,
                      struct buf *out)
{
    server->group_serial = server->group_serial % INT_MAX + 1;
    buf_pack_int(out, mesh_slot(server->world_table->config.mesh));
    buf_pack_int(out, server->group_serial);
    buf_pack_int(out, call->is_unsupported);
    group_info_pack(&call->member_info, out);
}

static struct group group_unpack(struct reader *contributions)
{
    size_t slot_count =
        (size_t)mesh_slot_count(server_get()->world_table->config.mesh);
    struct group group = {.context = SIZE_MAX};

    while (contributions->left > 0 && !contributions->failed) {
        size_t slot = (size_t)reader_int(contributions, 0, INT_MAX);
        size_t proposal =
            slot + slot_count * (size_t)reader_int(contributions, 1, INT_MAX);

        group.context = proposal < group.context ? proposal : group.context;
        group.is_unsupported |= reader_bool(contributions);
        group_info_merge(&group.member_info, contributions);
    }
    return group;
}

static void call_complete_with_group(struct group_call *call,
                                     const struct group *group)
{
    struct infolist results = infolist_start();

    infolist_add(&results, PMIX_GROUP_MEMBERSHIP,
                 &(pmix_data_array_t){PMIX_PROC, call->proc_count, call->procs},
                 PMIX_DATA_ARRAY);
    /* OpenPMIx 6 replies to no member if it gets info but no context. */
    if (call->wants_context || group->member_info.attributes.length > 0)
        infolist_add(&results, PMIX_GROUP_CONTEXT_ID, &group->context,
                     PMIX_SIZE);
    group_info_add_results(&group->member_info, &results);
    call_complete(call, PMIX_SUCCESS, &results);
}

static void call_complete_construct(struct group_call *call,
                                    struct reader *contributions)
{
    struct group group = group_unpack(contributions);

    if (contributions->failed)
        call_complete(call, PMIX_ERROR, NULL);
    else if (group.is_unsupported)
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL);
    else
        call_complete_with_group(call, &group);
    group_info_release(&group.member_info);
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

static void warn_of_release(int rank, int release)
{
    char *theirs = release_format(release);
    char *ours = release_format(release_of_server());

    server_warn_once(WARNING_GROUP_RELEASE,
                     "rank %d has OpenPMIx %s, which cannot construct a group "
                     "with the launcher's OpenPMIx %s; build the launcher with "
                     "the program's OpenPMIx",
                     rank, theirs, ours);
    free(ours);
    free(theirs);
}

/* Refuse the construct if a member here would misread its result. */
static void call_check_releases(struct group_call *call)
{
    int ours = release_of_server();

    for (int i = 0; i < call->proc_set.count; i++) {
        const struct proc_set_part *part = &call->proc_set.parts[i];

        for (int rank = 0; rank < part->world->plan->rank_count; rank++) {
            int theirs = part->world->clients[rank].pmix_release;

            if (!part->ranks[rank] ||
                release_reads_group_reply(theirs, ours, call->wants_context))
                continue;
            warn_of_release(rank, theirs);
            call->is_unsupported = true;
            return;
        }
    }
}

/* A server that refuses a construct still enters it, so that the members on
 * other servers get the error too. */
static void call_enter(struct group_call *call, struct server *server)
{
    char *kind = xasprintf(
        "%s %s", call->is_construct ? "construct" : "destruct", call->name);
    struct buf data = {0};

    if (call->is_construct) {
        call_check_releases(call);
        call_pack(call, server, &data);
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

    if (call->is_unsupported && !call->is_construct)
        call_complete(call, PMIX_ERR_NOT_SUPPORTED, NULL);
    else if (procs_resolve(&call->proc_set, call->procs, call->proc_count) < 0)
        call_complete(call, PMIX_ERR_NOT_FOUND, NULL);
    else
        call_enter(call, server_get());
}

static void call_refuse_info(struct group_call *call, const pmix_info_t *info)
{
    char *what =
        xasprintf("PMIx_Group_construct with the attribute '%s'", info->key);

    unsupported_call(what);
    call->is_unsupported = true;
    free(what);
}

static void call_apply_info(struct group_call *call, const pmix_info_t *info)
{
    /* OpenPMIx handles these attributes itself. */
    static const char *const library_keys[] = {PMIX_GROUP_LOCAL_ONLY,
                                               PMIX_EMBED_BARRIER, NULL};

    if (info_is(info, PMIX_TIMEOUT))
        call->timeout = info_to_int(info);
    else if (info_is(info, PMIX_GROUP_ASSIGN_CONTEXT_ID))
        call->wants_context |= info_to_bool(info);
    else if (info_is(info, PMIX_LOCAL_COLLECTIVE_STATUS))
        call->has_failed |= info->value.data.status != PMIX_SUCCESS;
    else if (info_is_among(info, membership_keys))
        call_refuse_info(call, info);
    else if (!group_info_take(&call->member_info, info) &&
             !info_is_among(info, library_keys))
        call->is_unsupported |=
            unsupported_info("PMIx_Group_construct", info) < 0;
}

/* Return the index of KEY in INFO, or COUNT if it is absent. */
static size_t info_find(const pmix_info_t info[], size_t count, const char *key)
{
    size_t at = 0;

    while (at < count && !info_is(&info[at], key))
        at++;
    return at;
}

static pmix_status_t upcall_group(pmix_group_operation_t operation, char name[],
                                  const pmix_proc_t procs[], size_t proc_count,
                                  const pmix_info_t info[], size_t info_count,
                                  pmix_info_cbfunc_t callback, void *arg)
{
    size_t local_only = info_find(info, info_count, PMIX_GROUP_LOCAL_ONLY);

    /* All members are local and have entered.  Complete at once, because
     * OpenPMIx 5.0 would repeat the upcall if it were completed later. */
    if (operation == PMIX_GROUP_DESTRUCT && local_only < info_count &&
        info_to_bool(&info[local_only]))
        return PMIX_OPERATION_SUCCEEDED;
    /* OpenPMIx 6 makes one upcall for each rank that does not know all of the
     * members.  A later reply would reach the other ranks' calls too. */
    if (release_of_server() >= RELEASE(6, 0, 0) &&
        (proc_count == 0 ||
         info_find(info, info_count, KEY_BOOTSTRAP) < info_count))
        return unsupported_call("PMIx_Group_construct by bootstrap");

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
