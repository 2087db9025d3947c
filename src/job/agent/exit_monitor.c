#include "job/agent/exit_monitor.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "job/agent/hang_monitor.h"
#include "job/proto/protocol.h"
#include "task/wrapper_monitor.h"

struct exit_monitor {
    struct exit_monitor_config config;
    const struct plan *plan;
    /* Exists from the ranks' start until they are killed. */
    struct hang_monitor *hang_monitor;
    struct fault early_exit;           /* the last one that we reported */
    struct wrapper_monitor **wrappers; /* by local rank */
    int *unfinished; /* by app: this slot's ranks that have yet to exit */
    bool has_run_loader;
    bool is_killed;
};

static void exit_monitor_report(struct exit_monitor *monitor, int rank,
                                struct fault *fault)
{
    bool has_failed =
        fault->is_killed_on_request ||
        (monitor->config.keep_going && fault->kind == FAULT_UNFINALIZED);

    /* Any rank that exits 0 may have exited early.  Do not repeat a report with
     * the same kind and finalize count. */
    if (fault->kind < FAULT_SECONDARY && !has_failed) {
        if (fault->kind == monitor->early_exit.kind &&
            fault->finalize_count == monitor->early_exit.finalize_count)
            return;
        monitor->early_exit = *fault;
    }
    fault->world = monitor->plan->world;
    fault->rank = rank;
    protocol_send_fault(monitor->config.world_table->config.mesh, fault);
}

/* Report an MPI program that ended without finalizing, behind a wrapper script.
 * If the script soon exits with the program's status, that fault takes
 * precedence. */
static void classify_wrapped_cb(int rank, int finalize_count, void *arg)
{
    struct exit_monitor *monitor = arg;
    const struct client *client = &monitor->config.world->clients[rank];

    if (client->state != CLIENT_ACTIVE ||
        client->finalize_count != finalize_count || client->has_exited ||
        monitor->is_killed)
        return;
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault = {.kind = FAULT_UNFINALIZED,
                          .is_exit = true,
                          .state = CLIENT_ACTIVE,
                          .finalize_count = finalize_count};
    island_link_note_exit(monitor->config.island_link, rank);
    error_set_status(&fault.error, STATUS_EARLY_EXIT,
                     "the MPI program in the script of %s crashed, or exited "
                     "without calling MPI_Finalize",
                     who);
    exit_monitor_report(monitor, rank, &fault);
    free(who);
}

static void wrapper_monitor_ended_cb(int rank, void *arg)
{
    struct exit_monitor *monitor = arg;
    int finalize_count = monitor->config.world->clients[rank].finalize_count;

    pmi_sync(monitor->config.pmi, rank);
    island_link_sync(monitor->config.island_link, rank, classify_wrapped_cb,
                     finalize_count, monitor);
}

static void exit_monitor_watch_wrapper(struct exit_monitor *monitor, int rank)
{
    const struct world *world = monitor->config.world;
    const struct task *task = world_task_of(world, rank);
    struct wrapper_monitor **wrapper =
        &monitor->wrappers[monitor->plan->ranks[rank].local_rank];

    wrapper_monitor_destroy(*wrapper);
    *wrapper = NULL;
    if (world->clients[rank].state == CLIENT_ACTIVE)
        *wrapper = wrapper_monitor_create(
            monitor->config.world_table->config.loop, rank,
            task->is_reaped ? 0 : task->pid, wrapper_monitor_ended_cb, monitor);
}

void exit_monitor_note_change(struct exit_monitor *monitor, int rank)
{
    if (monitor->plan->ranks[rank].slot == monitor->config.world->slot)
        exit_monitor_watch_wrapper(monitor, rank);
    if (monitor->hang_monitor)
        hang_monitor_note_change(monitor->hang_monitor);
}

void exit_monitor_note_abort(struct exit_monitor *monitor, int rank, int code,
                             const char *text)
{
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault = fault_of_abort(who, code, text);

    exit_monitor_report(monitor, rank, &fault);
    free(who);
}

void exit_monitor_note_protocol_error(struct exit_monitor *monitor, int rank,
                                      const char *how, const char *hint)
{
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault = {.kind = FAULT_PRIMARY};

    error_set(&fault.error, "%s %s", who, how);
    error_set_hint(&fault.error, "%s", hint);
    exit_monitor_report(monitor, rank, &fault);
    free(who);
}

void exit_monitor_note_early_exit(const struct exit_monitor *monitor,
                                  int finalize_count)
{
    if (monitor->hang_monitor)
        hang_monitor_note_early_exit(monitor->hang_monitor, finalize_count);
}

/* Name the missing libraries if they explain FAULT.  The dynamic loader exits
 * 127 for a missing library, and 1 for a missing symbol version. */
static void exit_monitor_blame_loader(struct exit_monitor *monitor, int rank,
                                      const char *who, struct fault *fault)
{
    const struct app_exec *exec =
        app_execs_find(monitor->config.app_execs, rank);
    int status = fault->error.status;

    if (monitor->has_run_loader || fault->kind != FAULT_PRIMARY ||
        fault->state != CLIENT_ABSENT ||
        (status != STATUS_NOT_FOUND &&
         !(status == 1 && exec->linkage.cannot_load)))
        return;
    char *missing = app_exec_list_missing(exec);
    monitor->has_run_loader = true;
    if (missing) {
        error_set_status(&fault->error, status,
                         "%s cannot start, as its host lacks %.400s", who,
                         missing);
        error_set_hint(&fault->error,
                       "transfer the missing libraries with the job, and name "
                       "their directory with -x LD_LIBRARY_PATH=DIR");
    }
    free(missing);
}

/* Return whether TASK ended because of a signal that a rank requested.  A
 * script turns the signal into an exit status, and a program may catch it and
 * exit 0. */
static bool task_was_killed_on_request(const struct task *task)
{
    int status = task->wait_status;

    if (!task->requested_signal || status == 0)
        return task->requested_signal != 0;
    return WIFSIGNALED(status) ? WTERMSIG(status) == task->requested_signal
                               : WEXITSTATUS(status) ==
                                     STATUS_SIGNALLED + task->requested_signal;
}

static void classify_exit_cb(int rank, int wait_status, void *arg)
{
    struct exit_monitor *monitor = arg;
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault =
        fault_of_exit(who, wait_status, &monitor->config.world->clients[rank]);

    exit_monitor_blame_loader(monitor, rank, who, &fault);
    fault.is_killed_on_request =
        task_was_killed_on_request(world_task_of(monitor->config.world, rank));
    if (fault.kind == FAULT_ABSENT && fault.finalize_count == 0 &&
        monitor->hang_monitor)
        hang_monitor_note_absent(
            monitor->hang_monitor, rank,
            app_execs_find(monitor->config.app_execs, rank));
    exit_monitor_report(monitor, rank, &fault);
    free(who);
}

/* A world with one program needs no APP_EXITED: RANKS_EXITED implies it. */
static void exit_monitor_count_exit(const struct exit_monitor *monitor, int app)
{
    if (--monitor->unfinished[app] == 0 && monitor->plan->app_count > 1)
        protocol_send_pair(monitor->config.world_table->config.mesh, 0,
                           JOB_APP_EXITED, monitor->plan->world, app);
}

void exit_monitor_exited_cb(int rank, int wait_status, void *arg)
{
    struct exit_monitor *monitor = arg;
    const struct exit_monitor_config *config = &monitor->config;
    struct task *task = world_task_of(config->world, rank);

    task->is_reaped = true;
    task->wait_status = wait_status;
    pmi_sync(config->pmi, rank);
    island_link_note_exit(config->island_link, rank);
    exit_monitor_count_exit(monitor, monitor->plan->ranks[rank].app);
    /* Ignore deaths by our own SIGKILL.  A rank that was already dying has
     * another status, and may be the root cause. */
    if (monitor->is_killed && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL)
        return;
    /* Report a crash without syncing with another slot's server, so that it
     * arrives before the failures it causes.  With --keep-going, sync first. */
    if (WIFSIGNALED(wait_status) && !world_serves(config->world, rank) &&
        !config->keep_going && !task_was_killed_on_request(task))
        classify_exit_cb(rank, wait_status, monitor);
    else
        island_link_sync(config->island_link, rank, classify_exit_cb,
                         wait_status, monitor);
}

void exit_monitor_start(struct exit_monitor *monitor)
{
    const struct world_table_config *world_table =
        &monitor->config.world_table->config;

    monitor->hang_monitor = hang_monitor_create(
        world_table->loop, world_table->mesh, monitor->config.world);
}

void exit_monitor_expect_kill(struct exit_monitor *monitor)
{
    monitor->is_killed = true;
    hang_monitor_destroy(monitor->hang_monitor);
    monitor->hang_monitor = NULL;
}

struct exit_monitor *
exit_monitor_create(const struct exit_monitor_config *config)
{
    const struct plan *plan = config->world->plan;
    const struct plan_slot *slot = &plan->slots[config->world->slot];
    struct exit_monitor *monitor = xcalloc(1, sizeof(*monitor));

    monitor->config = *config;
    monitor->plan = plan;
    monitor->wrappers =
        xcalloc((size_t)slot->rank_count, sizeof(struct wrapper_monitor *));
    monitor->unfinished = xcalloc((size_t)plan->app_count, sizeof(int));
    for (int i = 0; i < slot->rank_count; i++)
        monitor->unfinished[plan->ranks[slot->ranks[i]].app]++;
    return monitor;
}

void exit_monitor_destroy(struct exit_monitor *monitor)
{
    if (!monitor)
        return;
    island_link_cancel_syncs(monitor->config.island_link);
    for (int i = 0;
         i < monitor->plan->slots[monitor->config.world->slot].rank_count; i++)
        wrapper_monitor_destroy(monitor->wrappers[i]);
    hang_monitor_destroy(monitor->hang_monitor);
    free(monitor->unfinished);
    free(monitor->wrappers);
    free(monitor);
}
