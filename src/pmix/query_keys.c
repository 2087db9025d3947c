#include "pmix/query_keys.h"

#include <string.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "pmix/psets.h"
#include "pmix/server_private.h"
#include "world/proc_control.h"

void question_release(struct question *question)
{
    free(question->key);
    free(question->pset);
    free(question->host);
    buf_release(&question->fetched);
}

/* The library does not say who asks, so the default is the job's first world.
 */
static const struct world *question_world(const struct question *question)
{
    const struct world_table *world_table = server_get()->world_table;

    return question->proc.nspace[0]
               ? world_table_find_named(world_table, question->proc.nspace)
               : TAILQ_FIRST(&world_table->worlds);
}

static bool answer_binding(const struct question *question,
                           const struct world *world, struct keys *keys)
{
    struct reader reader =
        reader_of(question->fetched.data, question->fetched.length);
    int rank = (int)question->proc.rank;

    if (!server_world_of(&question->proc))
        return false;
    struct rank_binding *fetched = rank_binding_unpack(&reader);
    const struct rank_binding *binding =
        reader_finished(&reader) ? fetched : world->bindings[rank];
    bool is_known = binding != NULL;
    if (is_known)
        keys_add_binding_key(keys, question->key, world->plan, rank, binding);
    rank_binding_destroy(fetched);
    return is_known;
}

static bool answer_namespaces(const struct question *question,
                              const struct world *world, struct keys *keys)
{
    struct strv names = {0};

    TAILQ_FOREACH (world, &server_get()->world_table->worlds, entry)
        strv_append(&names, world->name);
    keys_take_list(keys, question->key, &names);
    return true;
}

static bool answer_psets(const struct question *question,
                         const struct world *world, struct keys *keys)
{
    struct strv names = {0};

    psets_list(world->plan, &names);
    if (strcmp(question->key, PMIX_QUERY_NUM_PSETS) == 0)
        keys_add(keys, question->key, &names.count, PMIX_SIZE);
    else
        keys_take_list(keys, question->key, &names);
    strv_release(&names);
    return true;
}

static bool answer_membership(const struct question *question,
                              const struct world *world, struct keys *keys)
{
    pmix_proc_t *members =
        xcalloc((size_t)world->plan->rank_count, sizeof(*members));
    size_t count = 0;

    for (int rank = 0; question->pset && rank < world->plan->rank_count;
         rank++) {
        if (pset_includes(world->plan, question->pset, rank))
            proc_load(&members[count++], world, rank);
    }
    if (count > 0)
        keys_add(keys, question->key,
                 &(pmix_data_array_t){PMIX_PROC, count, members},
                 PMIX_DATA_ARRAY);
    free(members);
    return count > 0;
}

static pmix_proc_state_t row_to_state(const struct proc_info *row)
{
    if (!row->task.pid)
        return PMIX_PROC_STATE_LAUNCH_UNDERWAY;
    if (!row->task.is_reaped)
        return row->state == CLIENT_ACTIVE ? PMIX_PROC_STATE_CONNECTED
                                           : PMIX_PROC_STATE_RUNNING;
    if (WIFSIGNALED(row->task.wait_status))
        return PMIX_PROC_STATE_ABORTED_BY_SIG;
    return row->task.wait_status ? PMIX_PROC_STATE_TERM_NON_ZERO
                                 : PMIX_PROC_STATE_TERMINATED;
}

static void process_load(pmix_proc_info_t *process, const struct world *world,
                         const struct proc_info *row)
{
    int status = row->task.wait_status;

    proc_load(&process->proc, world, row->rank);
    process->hostname =
        xstrdup(plan_slot_of(world->plan, row->rank)->inventory->host);
    process->executable_name = xstrdup(row->task.program);
    process->pid = row->task.pid;
    process->exit_code = WIFSIGNALED(status)
                             ? STATUS_SIGNALLED + WTERMSIG(status)
                             : WEXITSTATUS(status);
    process->state = row_to_state(row);
}

static int processes_compare(const void *a, const void *b)
{
    return (int)((const pmix_proc_info_t *)a)->proc.rank -
           (int)((const pmix_proc_info_t *)b)->proc.rank;
}

static bool answer_processes(const struct question *question,
                             const struct world *world, struct keys *keys)
{
    struct reader rows =
        reader_of(question->fetched.data, question->fetched.length);
    size_t room = (size_t)world->plan->rank_count;
    pmix_proc_info_t *table = xcalloc(room, sizeof(*table));
    struct proc_info row;
    size_t count = 0;

    while (count < room && proc_info_unpack(&row, world, &rows))
        process_load(&table[count++], world, &row);
    qsort(table, count, sizeof(*table), processes_compare);
    if (count > 0)
        keys_add(keys, question->key,
                 &(pmix_data_array_t){PMIX_PROC_INFO, count, table},
                 PMIX_DATA_ARRAY);
    for (size_t i = 0; i < count; i++) {
        free(table[i].hostname);
        free(table[i].executable_name);
    }
    free(table);
    return count > 0;
}

typedef bool (*answer_f)(const struct question *question,
                         const struct world *world, struct keys *keys);

static answer_f key_to_answer(const char *key)
{
    static const struct {
        const char *key;
        answer_f reply;
    } answers[] = {
        {PMIX_QUERY_NAMESPACES, answer_namespaces},
        {PMIX_QUERY_PROC_TABLE, answer_processes},
        {PMIX_QUERY_LOCAL_PROC_TABLE, answer_processes},
        {PMIX_QUERY_NUM_PSETS, answer_psets},
        {PMIX_QUERY_PSET_NAMES, answer_psets},
        {PMIX_QUERY_PSET_MEMBERSHIP, answer_membership},
    };

    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (strcmp(key, answers[i].key) == 0)
            return answers[i].reply;
    }
    return is_binding_key(key) ? answer_binding : NULL;
}

bool question_key_is_known(const char *key)
{
    return key_to_answer(key) != NULL;
}

static int question_fetch_processes(const struct question *question,
                                    const struct world *world,
                                    rpc_reply_f callback, void *arg)
{
    const struct plan *plan = world->plan;
    const char *host = question->host
                           ? question->host
                           : plan->slots[world->slot].inventory->host;
    bool wants_all = strcmp(question->key, PMIX_QUERY_PROC_TABLE) == 0;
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

int question_fetch(const struct question *question, rpc_reply_f callback,
                   void *arg)
{
    const struct world *world = question_world(question);
    answer_f reply = key_to_answer(question->key);

    if (world && reply == answer_processes)
        return question_fetch_processes(question, world, callback, arg);
    /* Only its own island knows a rank's place. */
    if (reply != answer_binding || !world ||
        !server_world_of(&question->proc) ||
        world->bindings[question->proc.rank])
        return 0;
    server_call(world, (int)question->proc.rank, RPC_BINDING, 0, callback, arg);
    return 1;
}

bool question_answer(const struct question *question, struct keys *keys)
{
    const struct world *world = question_world(question);
    answer_f reply = key_to_answer(question->key);

    return world && reply && reply(question, world, keys);
}
