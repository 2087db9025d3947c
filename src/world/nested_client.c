#include "world/nested_client.h"

static bool process_has_client_library(pid_t pid)
{
    return process_has_mapped(pid, "/libmpi") ||
           process_has_mapped(pid, "/libpmix");
}

/* A process loses its mappings early in its exit, before it is a zombie. */
static bool process_is_running(pid_t pid)
{
    return process_has_mapped(pid, "/");
}

/* Return the processes of TASK that may be the client which has just connected.
 * A statically linked client could be any of them, but only a client that
 * IS_WAITING is certain to be still there. */
static struct pids task_list_candidates(const struct task *task,
                                        bool is_waiting)
{
    struct pids tree = {0};
    struct pids linked = {0};

    pids_add(&tree, task->pid);
    process_add_descendants(&tree);
    if (tree.count == 1 && is_waiting)
        return tree;
    for (size_t i = 0; i < tree.count; i++) {
        if (process_has_client_library(tree.items[i]))
            pids_add(&linked, tree.items[i]);
    }
    if (linked.count == 0 && is_waiting)
        return tree;
    pids_release(&tree);
    return linked;
}

static bool pids_are_all_running(const struct pids *pids)
{
    for (size_t i = 0; i < pids->count; i++) {
        if (!process_is_running(pids->items[i]))
            return false;
    }
    return pids->count > 0;
}

/* A child that has only forked has its parent's libraries, but is no new
 * program. */
static bool pids_have_new_program(const struct pids *now,
                                  const struct pids *before)
{
    struct process process;

    for (size_t i = 0; i < now->count; i++) {
        if (!pids_contains(before, now->items[i]) &&
            process_describe(now->items[i], &process) == 0 &&
            !process.is_only_forked)
            return true;
    }
    return false;
}

bool nested_client_check(struct task *task, bool was_connected, bool is_waiting)
{
    if (!task->pid || task->is_reaped)
        return false;
    struct pids candidates = task_list_candidates(task, is_waiting);
    bool is_nested = was_connected && pids_are_all_running(&task->clients) &&
                     pids_have_new_program(&candidates, &task->clients);

    pids_release(&task->clients);
    task->clients = candidates;
    return is_nested;
}
