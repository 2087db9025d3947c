#include "pmix/query_keys.h"

#include <string.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "pmix/psets.h"
#include "pmix/server_private.h"
#include "world/proc_control.h"

void query_item_release(struct query_item *item)
{
    free(item->key);
    free(item->pset);
    free(item->host);
    buf_release(&item->replies);
}

/* OpenPMIx does not identify the requesting rank, so a query that names no
 * namespace refers to the job's first world. */
static const struct world *query_item_world(const struct query_item *item)
{
    const struct world_table *world_table = server_get()->world_table;

    return item->proc.nspace[0]
               ? world_table_find_named(world_table, item->proc.nspace)
               : TAILQ_FIRST(&world_table->worlds);
}

static bool build_binding(const struct query_item *item,
                          const struct world *world, struct infolist *infolist)
{
    struct reader reader = reader_of(item->replies.data, item->replies.length);
    int rank = (int)item->proc.rank;

    if (!server_world_of(&item->proc))
        return false;
    struct rank_binding *remote = rank_binding_unpack(&reader);
    const struct rank_binding *binding =
        reader_finished(&reader) ? remote : world->bindings[rank];
    bool is_known = binding != NULL;
    if (is_known)
        nspace_add_binding_key(infolist, item->key, world->plan, rank, binding);
    rank_binding_destroy(remote);
    return is_known;
}

static bool build_namespaces(const struct query_item *item,
                             const struct world *world,
                             struct infolist *infolist)
{
    struct strv names = {0};

    TAILQ_FOREACH (world, &server_get()->world_table->worlds, entry)
        strv_append(&names, world->name);
    infolist_add_joined(infolist, item->key, &names);
    return true;
}

static bool build_psets(const struct query_item *item,
                        const struct world *world, struct infolist *infolist)
{
    struct strv names = {0};

    psets_list(world->plan, &names);
    if (strcmp(item->key, PMIX_QUERY_NUM_PSETS) == 0)
        infolist_add(infolist, item->key, &names.count, PMIX_SIZE);
    else
        infolist_add_joined(infolist, item->key, &names);
    strv_release(&names);
    return true;
}

static bool build_membership(const struct query_item *item,
                             const struct world *world,
                             struct infolist *infolist)
{
    pmix_proc_t *members =
        xcalloc((size_t)world->plan->rank_count, sizeof(*members));
    size_t count = 0;

    for (int rank = 0; item->pset && rank < world->plan->rank_count; rank++) {
        if (pset_includes(world->plan, item->pset, rank))
            proc_load(&members[count++], world, rank);
    }
    if (count > 0)
        infolist_add(infolist, item->key,
                     &(pmix_data_array_t){PMIX_PROC, count, members},
                     PMIX_DATA_ARRAY);
    free(members);
    return count > 0;
}

static pmix_proc_state_t proc_info_to_state(const struct proc_info *info)
{
    if (!info->task.pid)
        return PMIX_PROC_STATE_LAUNCH_UNDERWAY;
    if (!info->task.is_reaped)
        return info->state == CLIENT_ACTIVE ? PMIX_PROC_STATE_CONNECTED
                                            : PMIX_PROC_STATE_RUNNING;
    if (WIFSIGNALED(info->task.wait_status))
        return PMIX_PROC_STATE_ABORTED_BY_SIG;
    return info->task.wait_status ? PMIX_PROC_STATE_TERM_NON_ZERO
                                  : PMIX_PROC_STATE_TERMINATED;
}

static void process_load(pmix_proc_info_t *process, const struct world *world,
                         const struct proc_info *info)
{
    int status = info->task.wait_status;

    proc_load(&process->proc, world, info->rank);
    process->hostname =
        xstrdup(plan_slot_of(world->plan, info->rank)->inventory->host);
    process->executable_name = xstrdup(info->task.program);
    process->pid = info->task.pid;
    process->exit_code = WIFSIGNALED(status)
                             ? STATUS_SIGNALLED + WTERMSIG(status)
                             : WEXITSTATUS(status);
    process->state = proc_info_to_state(info);
}

static int processes_compare(const void *a, const void *b)
{
    return (int)((const pmix_proc_info_t *)a)->proc.rank -
           (int)((const pmix_proc_info_t *)b)->proc.rank;
}

static bool build_processes(const struct query_item *item,
                            const struct world *world,
                            struct infolist *infolist)
{
    struct reader reader = reader_of(item->replies.data, item->replies.length);
    size_t capacity = (size_t)world->plan->rank_count;
    pmix_proc_info_t *table = xcalloc(capacity, sizeof(*table));
    struct proc_info info;
    size_t count = 0;

    while (count < capacity && proc_info_unpack(&info, world, &reader))
        process_load(&table[count++], world, &info);
    qsort(table, count, sizeof(*table), processes_compare);
    if (count > 0)
        infolist_add(infolist, item->key,
                     &(pmix_data_array_t){PMIX_PROC_INFO, count, table},
                     PMIX_DATA_ARRAY);
    for (size_t i = 0; i < count; i++) {
        free(table[i].hostname);
        free(table[i].executable_name);
    }
    free(table);
    return count > 0;
}

typedef bool (*result_builder_f)(const struct query_item *item,
                                 const struct world *world,
                                 struct infolist *infolist);

static result_builder_f key_to_builder(const char *key)
{
    static const struct {
        const char *key;
        result_builder_f build;
    } builders[] = {
        {PMIX_QUERY_NAMESPACES, build_namespaces},
        {PMIX_QUERY_PROC_TABLE, build_processes},
        {PMIX_QUERY_LOCAL_PROC_TABLE, build_processes},
        {PMIX_QUERY_NUM_PSETS, build_psets},
        {PMIX_QUERY_PSET_NAMES, build_psets},
        {PMIX_QUERY_PSET_MEMBERSHIP, build_membership},
    };

    for (size_t i = 0; i < COUNT_OF(builders); i++) {
        if (strcmp(key, builders[i].key) == 0)
            return builders[i].build;
    }
    return is_binding_key(key) ? build_binding : NULL;
}

bool query_item_key_is_known(const char *key)
{
    return key_to_builder(key) != NULL;
}

static int query_item_list_processes(const struct query_item *item,
                                     const struct world *world,
                                     rpc_reply_f callback, void *arg)
{
    const struct plan *plan = world->plan;
    const char *host =
        item->host ? item->host : plan->slots[world->slot].inventory->host;
    bool wants_all = strcmp(item->key, PMIX_QUERY_PROC_TABLE) == 0;
    int count = 0;

    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].rank_count > 0 &&
            (wants_all || strcmp(plan->slots[i].inventory->host, host) == 0)) {
            proc_control_list(server_get()->world_table, world, i, callback,
                              arg);
            count++;
        }
    }
    return count;
}

int query_item_send_rpcs(const struct query_item *item, rpc_reply_f callback,
                         void *arg)
{
    const struct world *world = query_item_world(item);
    result_builder_f build = key_to_builder(item->key);

    if (world && build == build_processes)
        return query_item_list_processes(item, world, callback, arg);
    /* A binding that is not known here must be requested from the rank's own
     * PMIx server. */
    if (build != build_binding || !world || !server_world_of(&item->proc) ||
        world->bindings[item->proc.rank])
        return 0;
    server_call(world, (int)item->proc.rank, RPC_BINDING, 0, callback, arg);
    return 1;
}

bool query_item_add_result(const struct query_item *item,
                           struct infolist *infolist)
{
    const struct world *world = query_item_world(item);
    result_builder_f build = key_to_builder(item->key);

    return world && build && build(item, world, infolist);
}
