#include "job/agent/exit_monitor.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "job/agent/hang_monitor.h"
#include "job/proto/protocol.h"
#include "task/wrapper_monitor.h"

struct coroner {
    struct coroner_config config;
    const struct plan *plan;
    struct watch *watch;     /* from the start until the ranks are killed */
    struct fault early_exit; /* the last that we reported */
    struct wrapper_monitor **wrapper_monitor; /* by rank within the slot */
    int *unfinished; /* by app: this slot's ranks that have yet to exit */
    bool has_asked_loader;
    bool is_killed;
};

static void coroner_report(struct coroner *coroner, int rank,
                           struct fault *fault)
{
    bool has_failed =
        fault->is_killed_on_request ||
        (coroner->config.keep_going && fault->kind == FAULT_UNFINALIZED);

    /* Every rank that exits 0 may be a deserter; one of a kind is enough. */
    if (fault->kind < FAULT_SECONDARY && !has_failed) {
        if (fault->kind == coroner->early_exit.kind &&
            fault->finalize_count == coroner->early_exit.finalize_count)
            return;
        coroner->early_exit = *fault;
    }
    fault->world = coroner->plan->world;
    fault->rank = rank;
    protocol_send_fault(coroner->config.world_table->config.mesh, fault);
}

/* If the script soon exits with the program's status, that counts instead. */
static void judge_wrapped_cb(int rank, int finalize_count, void *arg)
{
    struct coroner *coroner = arg;
    const struct client *client = &coroner->config.world->clients[rank];

    if (client->state != CLIENT_ACTIVE ||
        client->finalize_count != finalize_count || client->has_exited ||
        coroner->is_killed)
        return;
    char *who = plan_name_rank(coroner->plan, rank);
    struct fault fault = {.kind = FAULT_UNFINALIZED,
                          .is_exit = true,
                          .state = CLIENT_ACTIVE,
                          .finalize_count = finalize_count};
    island_note_exit(coroner->config.island, rank);
    error_set_status(&fault.error, STATUS_EARLY_EXIT,
                     "the MPI program in the script of %s crashed, or exited "
                     "without calling MPI_Finalize",
                     who);
    coroner_report(coroner, rank, &fault);
    free(who);
}

static void wrapper_monitor_ended_cb(int rank, void *arg)
{
    struct coroner *coroner = arg;
    int finalize_count = coroner->config.world->clients[rank].finalize_count;

    pmi_sync(coroner->config.pmi, rank);
    island_sync(coroner->config.island, rank, judge_wrapped_cb, finalize_count,
                coroner);
}

static void coroner_follow_client(struct coroner *coroner, int rank)
{
    const struct world *world = coroner->config.world;
    const struct task *task = world_task_of(world, rank);
    struct wrapper_monitor **wrapper_monitor =
        &coroner->wrapper_monitor[coroner->plan->ranks[rank].local_rank];

    wrapper_monitor_destroy(*wrapper_monitor);
    *wrapper_monitor = NULL;
    if (world->clients[rank].state == CLIENT_ACTIVE)
        *wrapper_monitor = wrapper_monitor_create(
            coroner->config.world_table->config.loop, rank,
            task->is_reaped ? 0 : task->pid, wrapper_monitor_ended_cb, coroner);
}

void coroner_note_change(struct coroner *coroner, int rank)
{
    if (coroner->plan->ranks[rank].slot == coroner->config.world->slot)
        coroner_follow_client(coroner, rank);
    if (coroner->watch)
        watch_note_change(coroner->watch);
}

void coroner_note_abort(struct coroner *coroner, int rank, int code,
                        const char *text)
{
    char *who = plan_name_rank(coroner->plan, rank);
    struct fault fault = fault_of_abort(who, code, text);

    coroner_report(coroner, rank, &fault);
    free(who);
}

void coroner_note_protocol_error(struct coroner *coroner, int rank,
                                 const char *how)
{
    char *who = plan_name_rank(coroner->plan, rank);
    struct fault fault = {.kind = FAULT_PRIMARY};

    error_set(&fault.error, "%s %s", who, how);
    coroner_report(coroner, rank, &fault);
    free(who);
}

void coroner_note_early_exit(const struct coroner *coroner, int finalize_count)
{
    if (coroner->watch)
        watch_note_early_exit(coroner->watch, finalize_count);
}

/* The loader exits 127 for a library, and 1 for a version of one. */
static void coroner_blame_loader(struct coroner *coroner, int rank,
                                 const char *who, struct fault *fault)
{
    const struct command *command =
        repertory_command_of(coroner->config.repertory, rank);
    int status = fault->error.status;

    if (coroner->has_asked_loader || fault->kind != FAULT_PRIMARY ||
        fault->state != CLIENT_ABSENT ||
        (status != STATUS_NOT_FOUND &&
         !(status == 1 && command->linkage.cannot_load)))
        return;
    char *missing = command_list_missing(command);
    coroner->has_asked_loader = true;
    if (missing)
        error_set_status(
            &fault->error, status,
            "%s cannot start, as its host lacks %.400s; transfer that with the "
            "job, and name its directory with -x LD_LIBRARY_PATH=DIR",
            who, missing);
    free(missing);
}

/* A script passes the signal on as a status, and a program may exit in good
 * order. */
static bool task_has_obeyed(const struct task *task)
{
    int status = task->wait_status;

    if (!task->requested_signal || status == 0)
        return task->requested_signal != 0;
    return WIFSIGNALED(status) ? WTERMSIG(status) == task->requested_signal
                               : WEXITSTATUS(status) ==
                                     STATUS_SIGNALLED + task->requested_signal;
}

static void judge_exit_cb(int rank, int wait_status, void *arg)
{
    struct coroner *coroner = arg;
    char *who = plan_name_rank(coroner->plan, rank);
    struct fault fault =
        fault_of_exit(who, wait_status, &coroner->config.world->clients[rank]);

    coroner_blame_loader(coroner, rank, who, &fault);
    fault.is_killed_on_request =
        task_has_obeyed(world_task_of(coroner->config.world, rank));
    if (fault.kind == FAULT_ABSENT && fault.finalize_count == 0 &&
        coroner->watch)
        watch_note_absent(
            coroner->watch, rank,
            repertory_command_of(coroner->config.repertory, rank));
    coroner_report(coroner, rank, &fault);
    free(who);
}

/* Where a world has one program, its IDLE says as much. */
static void coroner_count_exit(const struct coroner *coroner, int app)
{
    if (--coroner->unfinished[app] == 0 && coroner->plan->app_count > 1)
        protocol_send_pair(coroner->config.world_table->config.mesh, 0,
                           JOB_APP_EXITED, coroner->plan->world, app);
}

void coroner_exited_cb(int rank, int wait_status, void *arg)
{
    struct coroner *coroner = arg;
    const struct coroner_config *config = &coroner->config;
    struct task *task = world_task_of(config->world, rank);

    task->is_reaped = true;
    task->wait_status = wait_status;
    pmi_sync(config->pmi, rank);
    island_note_exit(config->island, rank);
    coroner_count_exit(coroner, coroner->plan->ranks[rank].app);
    /* One that was dying already keeps its own status, and may be the cause. */
    if (coroner->is_killed && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL)
        return;
    /* News of a crash must be ahead of its victims', so it waits for no one,
     * unless there are to be none. */
    if (WIFSIGNALED(wait_status) && !world_serves(config->world, rank) &&
        !config->keep_going && !task_has_obeyed(task))
        judge_exit_cb(rank, wait_status, coroner);
    else
        island_sync(config->island, rank, judge_exit_cb, wait_status, coroner);
}

void coroner_start(struct coroner *coroner)
{
    const struct world_table_config *world_table =
        &coroner->config.world_table->config;

    coroner->watch = watch_create(world_table->loop, world_table->mesh,
                                  coroner->config.world);
}

void coroner_expect_kill(struct coroner *coroner)
{
    coroner->is_killed = true;
    watch_destroy(coroner->watch);
    coroner->watch = NULL;
}

struct coroner *coroner_create(const struct coroner_config *config)
{
    const struct plan *plan = config->world->plan;
    const struct plan_slot *slot = &plan->slots[config->world->slot];
    struct coroner *coroner = xcalloc(1, sizeof(*coroner));

    coroner->config = *config;
    coroner->plan = plan;
    coroner->wrapper_monitor =
        xcalloc((size_t)slot->rank_count, sizeof(struct wrapper_monitor *));
    coroner->unfinished = xcalloc((size_t)plan->app_count, sizeof(int));
    for (int i = 0; i < slot->rank_count; i++)
        coroner->unfinished[plan->ranks[slot->ranks[i]].app]++;
    return coroner;
}

void coroner_destroy(struct coroner *coroner)
{
    if (!coroner)
        return;
    island_give_up(coroner->config.island);
    for (int i = 0;
         i < coroner->plan->slots[coroner->config.world->slot].rank_count; i++)
        wrapper_monitor_destroy(coroner->wrapper_monitor[i]);
    watch_destroy(coroner->watch);
    free(coroner->unfinished);
    free(coroner->wrapper_monitor);
    free(coroner);
}
