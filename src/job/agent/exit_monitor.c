#include "job/agent/exit_monitor.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/timer.h"
#include "host/procfs.h"
#include "job/agent/hang_monitor.h"
#include "job/agent/usage_monitor.h"
#include "task/wrapper_monitor.h"

/* A wrapper script usually exits at once with its program's status, which says
 * more than the program's disappearance does. */
static const double script_exit_seconds = 0.5;

/* The MPI program under a rank's wrapper script. */
struct wrapped_program {
    struct exit_monitor *monitor;
    int rank;
    struct wrapper_monitor *wrapper; /* while the program is connected */
    bool uses_pmix;                  /* that program does */
    struct timer *script_exit;       /* NULL until a program ends unfinalized */
    struct client client;            /* as it was then */
};

/* A fault that a missing library may explain, on its way through the worker. */
struct loader_query {
    struct exit_monitor *monitor;
    struct fault fault;
    const struct app_exec *exec; /* NULL if only the order is to be kept */
    char *missing;
};

struct exit_monitor {
    struct exit_monitor_config config;
    const struct plan *plan;
    const struct plan_slot *slot;
    /* Exists from the ranks' start until they are killed. */
    struct hang_monitor *hang_monitor;
    struct wrapped_program *programs; /* by local rank */
    int *unfinished; /* by app: this slot's ranks that have yet to exit */
    int loader_query_count;
    bool has_run_loader;
    bool is_killed;
};

static void exit_monitor_post(const struct exit_monitor *monitor,
                              enum agent_event_kind kind, int rank,
                              const struct fault *fault)
{
    const struct agent_context *context = monitor->config.context;
    bool is_own = plan_slot_of(monitor->plan, rank) == monitor->slot;

    context->post(
        &(struct agent_event){
            .kind = kind,
            .world = monitor->plan->world,
            .local_rank = is_own ? monitor->plan->ranks[rank].local_rank : -1,
            .client = &monitor->config.world->clients[rank],
            .fault = fault},
        context->arg);
}

static void exit_monitor_report(const struct exit_monitor *monitor, int rank,
                                struct fault fault)
{
    fault.world = monitor->plan->world;
    fault.rank = rank;
    exit_monitor_post(monitor, AGENT_ON_RANK_FAULT, rank, &fault);
}

static struct wrapped_program *
exit_monitor_program_of(const struct exit_monitor *monitor, int rank)
{
    return &monitor->programs[monitor->plan->ranks[rank].local_rank];
}

static void script_exit_cb(void *arg)
{
    const struct wrapped_program *program = arg;
    const struct exit_monitor *monitor = program->monitor;

    if (world_task_of(monitor->config.world, program->rank)->is_reaped ||
        monitor->is_killed)
        return;
    char *who = plan_name_rank(monitor->plan, program->rank);
    exit_monitor_report(monitor, program->rank,
                        fault_of_wrapped_program(who, &program->client));
    free(who);
}

static void classify_wrapped_cb(int rank, int finalize_count, void *arg)
{
    struct exit_monitor *monitor = arg;
    const struct client *client = &monitor->config.world->clients[rank];
    struct wrapped_program *program = exit_monitor_program_of(monitor, rank);

    if (client->state != CLIENT_ACTIVE ||
        client->finalize_count != finalize_count || client->has_exited ||
        monitor->is_killed)
        return;
    island_link_note_exit(monitor->config.island_link, rank);
    exit_monitor_post(monitor, AGENT_ON_RANK_ENDING, rank, NULL);
    program->client = *client;
    if (!program->script_exit)
        program->script_exit = timer_create_oneshot(
            monitor->config.context->loop, script_exit_cb, program);
    timer_ensure(program->script_exit, script_exit_seconds);
}

static void wrapped_program_ended_cb(int rank, void *arg)
{
    struct exit_monitor *monitor = arg;
    int finalize_count = monitor->config.world->clients[rank].finalize_count;

    pmi_sync(monitor->config.pmi, rank);
    island_link_sync(monitor->config.island_link, rank, true,
                     classify_wrapped_cb, finalize_count, monitor);
}

/* OpenPMIx stops counting a client that it has lost, so the fences of the
 * rank's next program never complete.  With --keep-going, the stall probe ends
 * such a job. */
static void exit_monitor_check_next_program(struct exit_monitor *monitor,
                                            int rank)
{
    const struct client *client = &monitor->config.world->clients[rank];
    const struct wrapped_program *program =
        exit_monitor_program_of(monitor, rank);

    if (client->state != CLIENT_ACTIVE || !client->uses_pmix ||
        !program->uses_pmix || monitor->config.keep_going ||
        monitor->is_killed || !wrapper_monitor_has_ended(program->wrapper))
        return;
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault = fault_of_wrapped_program(who, client);

    fault.kind = FAULT_EXIT_1;
    error_reword(&fault.error, "%s, so the script's next one cannot run",
                 fault.error.text);
    exit_monitor_report(monitor, rank, fault);
    free(who);
}

static void exit_monitor_watch_wrapper(struct exit_monitor *monitor, int rank)
{
    const struct world *world = monitor->config.world;
    const struct task *task = world_task_of(world, rank);
    struct wrapped_program *program = exit_monitor_program_of(monitor, rank);

    exit_monitor_check_next_program(monitor, rank);
    wrapper_monitor_destroy(program->wrapper);
    program->wrapper = NULL;
    program->uses_pmix = world->clients[rank].uses_pmix;
    if (world->clients[rank].state == CLIENT_ACTIVE)
        program->wrapper = wrapper_monitor_create(
            monitor->config.context->loop, rank,
            task->is_reaped ? 0 : task->pid, wrapped_program_ended_cb, monitor);
}

void exit_monitor_note_change(struct exit_monitor *monitor, int rank)
{
    if (plan_slot_of(monitor->plan, rank) == monitor->slot)
        exit_monitor_watch_wrapper(monitor, rank);
    if (monitor->hang_monitor)
        hang_monitor_note_change(monitor->hang_monitor);
    exit_monitor_post(monitor, AGENT_ON_RANK_CHANGED, rank, NULL);
}

void exit_monitor_note_abort(struct exit_monitor *monitor, int rank, int code,
                             const char *text)
{
    char *who = plan_name_rank(monitor->plan, rank);

    exit_monitor_report(monitor, rank, fault_of_abort(who, code, text));
    free(who);
}

void exit_monitor_note_protocol_error(struct exit_monitor *monitor, int rank,
                                      const char *how, const char *hint)
{
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault = {.kind = FAULT_LAUNCHER};

    error_set(&fault.error, "%s %s", who, how);
    error_set_hint(&fault.error, "%s", hint);
    exit_monitor_report(monitor, rank, fault);
    free(who);
}

static void run_loader_cb(void *arg)
{
    struct loader_query *query = arg;

    query->missing = query->exec ? app_exec_list_missing(query->exec) : NULL;
}

static void loader_done_cb(void *arg)
{
    struct loader_query *query = arg;
    struct exit_monitor *monitor = query->monitor;
    const struct agent_context *context = monitor->config.context;
    char *who = plan_name_rank(monitor->plan, query->fault.rank);

    if (query->missing) {
        error_reword(&query->fault.error,
                     "%s cannot start, as its host lacks %.400s", who,
                     query->missing);
        error_set_hint(&query->fault.error,
                       "transfer the missing libraries with the job, and name "
                       "their directory with -x LD_LIBRARY_PATH=DIR");
    }
    exit_monitor_report(monitor, query->fault.rank, query->fault);
    monitor->loader_query_count--;
    context->progressed(context->arg);
    free(who);
    free(query->missing);
    free(query);
}

/* The dynamic loader exits 127 for a missing library, and 1 for a missing
 * symbol version. */
static bool fault_may_be_loaders(const struct fault *fault,
                                 const struct app_exec *exec)
{
    return fault->kind == FAULT_EXIT && fault->state == CLIENT_ABSENT &&
           (fault->error.status == STATUS_NOT_FOUND ||
            (fault->error.status == 1 && exec->linkage.cannot_load));
}

/* Report FAULT with the names of the missing libraries, if there are any.  Only
 * the first such fault needs them, but the others must not overtake it. */
static void exit_monitor_query_loader(struct exit_monitor *monitor,
                                      const struct fault *fault,
                                      const struct app_exec *exec)
{
    struct loader_query *query = xcalloc(1, sizeof(*query));

    *query = (struct loader_query){monitor, *fault,
                                   monitor->has_run_loader ? NULL : exec, NULL};
    monitor->has_run_loader = true;
    monitor->loader_query_count++;
    worker_submit(monitor->config.context->worker, run_loader_cb,
                  loader_done_cb, query);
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
    const struct app_exec *exec =
        app_execs_find(monitor->config.app_execs, rank);
    char *who = plan_name_rank(monitor->plan, rank);
    struct fault fault =
        fault_of_exit(who, wait_status, &monitor->config.world->clients[rank]);

    fault.rank = rank;
    fault.is_killed_on_request =
        task_was_killed_on_request(world_task_of(monitor->config.world, rank));
    if (!fault.is_killed_on_request)
        usage_monitor_explain(monitor->config.context->usage_monitor,
                              &fault.error);
    if (fault.kind == FAULT_ABSENT && fault.finalize_count == 0 &&
        monitor->hang_monitor)
        hang_monitor_note_absent(monitor->hang_monitor, rank, exec);
    if (fault_may_be_loaders(&fault, exec))
        exit_monitor_query_loader(monitor, &fault, exec);
    else
        exit_monitor_report(monitor, rank, fault);
    free(who);
}

/* A world with one program needs no APP_EXITED: RANKS_EXITED implies it. */
static void exit_monitor_count_exit(const struct exit_monitor *monitor, int app)
{
    if (--monitor->unfinished[app] == 0 && monitor->plan->app_count > 1)
        mesh_send(monitor->config.context->mesh, 0,
                  protocol_pack(&(struct job_msg){.kind = JOB_APP_EXITED,
                                                  .world = monitor->plan->world,
                                                  .app = app}));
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
    exit_monitor_post(monitor, AGENT_ON_RANK_ENDING, rank, NULL);
    /* A crash ends the job with the same status whatever the rank had sent, so
     * it need not wait for a server in another slot, which may have stalled.
     * Nor need it wait for OpenPMIx to read the rank's last request. */
    if (WIFSIGNALED(wait_status) && !world_serves(config->world, rank) &&
        !config->keep_going && !task_was_killed_on_request(task))
        classify_exit_cb(rank, wait_status, monitor);
    else
        island_link_sync(config->island_link, rank, WIFEXITED(wait_status),
                         classify_exit_cb, wait_status, monitor);
}

/* A process closes its connections, and so makes its peers fail, before its
 * parent gets SIGCHLD. */
void exit_monitor_find_ending(struct exit_monitor *monitor)
{
    for (int i = 0; i < monitor->slot->rank_count; i++) {
        const struct task *task = &monitor->config.world->tasks[i];
        int rank = monitor->slot->ranks[i];
        struct process process;

        if (!task->pid || task->is_reaped)
            continue;
        pmi_sync(monitor->config.pmi, rank);
        if ((process_describe(task->pid, &process) == 0 &&
             process.is_exiting) ||
            wrapper_monitor_is_ending(monitor->programs[i].wrapper))
            exit_monitor_post(monitor, AGENT_ON_RANK_ENDING, rank, NULL);
    }
}

bool exit_monitor_is_idle(const struct exit_monitor *monitor)
{
    return monitor->loader_query_count == 0 &&
           island_link_is_synced(monitor->config.island_link);
}

void exit_monitor_start(struct exit_monitor *monitor)
{
    const struct agent_context *context = monitor->config.context;

    monitor->hang_monitor = hang_monitor_create(context->loop, context->mesh,
                                                monitor->config.world);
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
    monitor->slot = slot;
    monitor->programs =
        xcalloc((size_t)slot->rank_count, sizeof(struct wrapped_program));
    monitor->unfinished = xcalloc((size_t)plan->app_count, sizeof(int));
    for (int i = 0; i < slot->rank_count; i++) {
        monitor->programs[i] = (struct wrapped_program){.monitor = monitor,
                                                        .rank = slot->ranks[i]};
        monitor->unfinished[plan->ranks[slot->ranks[i]].app]++;
    }
    return monitor;
}

void exit_monitor_destroy(struct exit_monitor *monitor)
{
    if (!monitor)
        return;
    exit_monitor_expect_kill(monitor);
    island_link_cancel_syncs(monitor->config.island_link);
    for (int i = 0; i < monitor->slot->rank_count; i++) {
        wrapper_monitor_destroy(monitor->programs[i].wrapper);
        timer_destroy(monitor->programs[i].script_exit);
    }
    free(monitor->unfinished);
    free(monitor->programs);
    free(monitor);
}
