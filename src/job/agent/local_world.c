#include "job/agent/local_world.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "base/timer.h"
#include "env/srun_env.h"
#include "env/torch.h"
#include "host/topology.h"
#include "job/agent/app_exec.h"
#include "job/agent/descriptors.h"
#include "job/agent/exit_monitor.h"
#include "task/shm_files.h"

struct local_world {
    struct local_world_config config;
    const struct plan *plan;
    const struct plan_slot *slot;
    struct world *world;
    struct island_dirs island_dirs; /* the island's directories */
    char *topology_file;            /* in island_dirs, for the MPICH family */
    char *directory; /* in island_dirs, for the ranks' own files */
    char *node_name;
    char *hostfile;        /* in this slot's session directory */
    struct server *server; /* this slot's, if it has one */
    /* These two are NULL in a slot that has no rank. */
    struct app_execs *app_execs;
    struct pmi *pmi;
    /* These two are NULL in a slot that neither has nor serves a rank. */
    struct island_link *island_link;
    struct exit_monitor *exit_monitor;
    bool is_connected;
    bool has_shm_claim; /* made when the first rank connects */
    long claim_count;   /* the fences at which files were claimed */
    double claim_time;  /* of the last such fence */
};

static void changed_cb(int rank, void *arg)
{
    struct local_world *local = arg;

    if (local->pmi && !local->has_shm_claim) {
        shm_files_claim_world(local->config.context->session_dir,
                              local->world->tag);
        local->has_shm_claim = true;
    }
    if (plan_slot_of(local->plan, rank) != local->slot)
        island_link_send_state(local->island_link, rank);
    exit_monitor_note_change(local->exit_monitor, rank);
}

static void aborted_cb(int rank, int code, const char *text, void *arg)
{
    const struct local_world *local = arg;

    exit_monitor_note_abort(local->exit_monitor, rank, code, text);
}

static void protocol_error_cb(int rank, const char *how, const char *hint,
                              void *arg)
{
    const struct local_world *local = arg;

    exit_monitor_note_protocol_error(local->exit_monitor, rank, how, hint);
}

static void connected_cb(void *arg)
{
    struct local_world *local = arg;

    if (!local->is_connected && local->config.spec->is_spawned)
        mesh_send(local->config.context->mesh, 0,
                  protocol_pack(&(struct job_msg){
                      .kind = JOB_CONNECTED, .world = local->plan->world}));
    local->is_connected = true;
}

/* MPI_Init creates most of its files before its last fence, so these are
 * claimed even for a rank that dies before the watchdog's next scan.  A scan
 * would slow down a program that fences in a loop, so later fences share one.
 */
static void gathered_cb(void *arg)
{
    enum { START_UP_FENCES_MAX = 16 };
    static const double pause_seconds = 0.1;
    struct local_world *local = arg;

    if (local->claim_count >= START_UP_FENCES_MAX &&
        timer_now() < local->claim_time + pause_seconds)
        return;
    local_world_claim_files(local);
    local->claim_count++;
    local->claim_time = timer_now();
}

static int local_world_write_hosts(struct local_world *local,
                                   struct error *error)
{
    struct buf hosts = {0};

    for (int rank = 0; rank < local->plan->rank_count; rank++) {
        const char *host = plan_slot_of(local->plan, rank)->inventory->host;

        *stpcpy(buf_extend(&hosts, strlen(host) + 1), host) = '\n';
    }
    local->hostfile = session_dir_write_hosts(
        local->config.context->session_dir, local->plan->world, &hosts, error);
    buf_release(&hosts);
    return local->hostfile ? 0 : -1;
}

int local_world_find_programs(struct local_world *local, struct error *error)
{
    const struct local_world_config *config = &local->config;

    if (local->slot->rank_count == 0)
        return 0;
    local->app_execs = app_execs_create(
        &(struct app_exec_config){
            .slot = config->context->slot,
            .spec = config->spec,
            .hostfile = local->hostfile,
            .shared_memory = local->island_dirs.shared_memory,
            .rdma = discovery_rdma(config->context->discovery),
            .loader_cache = config->context->loader_cache},
        error);
    return local->app_execs ? 0 : -1;
}

/* SERVER is NULL if the island's server is in another slot. */
static int local_world_link(struct local_world *local, struct server *server,
                            struct error *error)
{
    const struct agent_context *context = local->config.context;

    local->island_link =
        island_link_create(local->config.world_table, local->world, server,
                           context->job->options.peer_timeout_ms / 1000.0,
                           context->progressed, context->arg, error);
    return local->island_link ? 0 : -1;
}

/* Open MPI 4 has the server empty this directory whenever a rank finalizes, so
 * it must hold no file of ours.  OpenPMIx takes a link to a directory for a
 * directory, and so can remove neither the link nor this directory while
 * another rank's next program is starting.  It does empty the link's target. */
static int local_world_make_directory(struct local_world *local,
                                      struct error *error)
{
    local->directory = xasprintf("%s/world.%d", local->island_dirs.directory,
                                 local->plan->world);
    if (mkdir(local->directory, 0700) < 0)
        return error_set_errno(error, "cannot create %s", local->directory);
    char *target = xasprintf("%s/empty", local->island_dirs.directory);
    char *link = xasprintf("%s/keep", local->directory);
    mkdir(target, 0700);
    (void)!symlink("../empty", link);
    free(link);
    free(target);
    return 0;
}

static int local_world_prepare(struct local_world *local, struct error *error)
{
    const struct agent_context *context = local->config.context;
    bool serves = plan_served_by(local->plan, context->slot->index) != NULL;
    struct island_dirs own = island_dirs_of(context->session_dir);

    local->island_dirs = island_dirs_for_access(
        serves ? &own : discovery_island_dirs(context->discovery),
        local->plan->islands[local->slot->island].shm_access);
    island_dirs_release(&own);
    local->topology_file =
        xasprintf("%s/topology.xml", local->island_dirs.directory);
    if (descriptors_check(local->plan, context->slot->index, error) < 0 ||
        session_dir_make(context->session_dir, error) < 0)
        return -1;
    if (serves && local_world_make_directory(local, error) < 0)
        return -1;
    if (local->slot->rank_count > 0 &&
        local_world_write_hosts(local, error) < 0)
        return -1;
    return serves ? 0 : local_world_link(local, NULL, error);
}

struct local_world *local_world_create(const struct local_world_config *config,
                                       struct error *error)
{
    static const struct world_ops ops = {
        changed_cb, aborted_cb, protocol_error_cb, connected_cb, gathered_cb};
    const struct world_spec *spec = config->spec;
    int index = config->context->slot->index;
    struct local_world *local = xcalloc(1, sizeof(*local));

    local->config = *config;
    local->plan = spec->plan;
    local->slot = &local->plan->slots[index];
    if (local->slot->island >= 0)
        local->node_name = plan_name_island(local->plan, local->slot->island);
    local->world = world_create(
        &(struct world_config){
            .name_stem = spec->job->name,
            .tag_stem = spec->job->tag,
            .plan = local->plan,
            .bindings = spec->bindings,
            .apps = world_spec_has_common_apps(spec) ? spec->apps : NULL,
            .spawn = spec->is_spawned ? &spec->spawn : NULL,
            .slot = index,
            .step = spec->step,
        },
        &ops, local);
    world_table_add_world(config->world_table, local->world);
    if (world_spec_check_apps(spec, error) < 0 ||
        (local->slot->island >= 0 && local_world_prepare(local, error) < 0)) {
        local_world_destroy(local);
        return NULL;
    }
    return local;
}

void local_world_destroy(struct local_world *local)
{
    if (!local)
        return;
    exit_monitor_destroy(local->exit_monitor);
    island_link_destroy(local->island_link);
    world_table_remove_world(local->config.world_table, local->world);
    if (local->server)
        server_remove_world(local->server, local->world);
    if (local->has_shm_claim)
        shm_files_remove_world(local->config.context->session_dir,
                               local->world->tag);
    pmi_destroy(local->pmi);
    app_execs_destroy(local->app_execs);
    world_destroy(local->world);
    if (local->directory)
        file_remove_tree(local->directory);
    if (local->hostfile)
        file_remove_tree(local->hostfile);
    island_dirs_release(&local->island_dirs);
    free(local->directory);
    free(local->node_name);
    free(local->hostfile);
    free(local->topology_file);
    free(local);
}

void local_world_server_config(const struct local_world *local,
                               struct server_config *config)
{
    const struct app_exec *exec =
        local->app_execs ? app_execs_primary(local->app_execs) : NULL;

    config->init = (struct server_init_info){
        .slot = local->config.context->slot->index,
        .node_name = local->node_name,
        .directory = local->island_dirs.directory,
        .is_directory_hidden =
            exec && exec->container_isolation == CONTAINER_ISOLATES_MEMORY};
    config->keep_going =
        local->config.spec->options.keep_going || local->config.spec->step != 0;
    if (!exec || (exec->linkage.mpi_library && !exec->linkage.is_open_mpi))
        topology_write(config->topology, local->topology_file);
}

int local_world_register(struct local_world *local, struct server *server,
                         struct error *error)
{
    local->server = server;
    return server_add_world(server, local->world,
                            local->directory
                                ? local->directory
                                : local->config.context->session_dir->directory,
                            error);
}

int local_world_open(struct local_world *local, struct error *error)
{
    const struct local_world_config *config = &local->config;

    if (local->slot->island < 0)
        return 0;
    if (!local->island_link &&
        local_world_link(local, local->server, error) < 0)
        return -1;
    if (local->app_execs) {
        local->pmi = pmi_create(config->world_table, local->world);
        pmi_watch_puts(local->pmi, shm_files_claim_put_cb,
                       config->context->session_dir);
    }
    local->exit_monitor = exit_monitor_create(&(struct exit_monitor_config){
        config->context, local->world, local->island_link, local->pmi,
        local->app_execs, config->spec->options.keep_going});
    return 0;
}

bool local_world_is_ready(const struct local_world *local)
{
    return !local->island_link || island_link_is_ready(local->island_link);
}

void local_world_describe(const struct local_world *local,
                          struct ready_msg *ready)
{
    if (local->app_execs) {
        const struct app_exec *exec = app_execs_primary(local->app_execs);

        ready->rdma_use = exec->rdma_use;
        ready->findings = exec->findings;
    }
}

/* srun shows every task all of the node's GPUs, unless it assigns them by
 * task. */
static enum torch_node slot_torch_node(const struct slot *slot)
{
    return slot->batch->slots_are_tasks && !slot->tasks_own_gpus
               ? TORCH_NODE_IS_HOST
               : TORCH_NODE_IS_SLOT;
}

static void local_world_make_environment(const struct local_world *local,
                                         int rank, int pmi_fd, struct strv *env)
{
    const struct app_exec *exec = app_execs_find(local->app_execs, rank);

    environment_for_rank(exec->environment, rank, local->world->bindings[rank],
                         pmi_fd, env);
    island_link_set_environment(local->island_link, rank, env);
    if (local->config.spec->options.is_srun)
        srun_env_apply(local->config.context->slot, local->plan, rank, env);
    if (local->config.spec->options.torch)
        torch_set_variables(env, local->plan, rank,
                            &local->config.spec->net_config,
                            slot_torch_node(local->config.context->slot));
    if (exec->wants_terminal)
        buffering_set_variables(env, &local->config.spec->options.exports);
    if (exec->container_isolation != CONTAINER_NONE)
        environment_pass_into_container(env);
}

/* An Open MPI rank that waits in MPI_Init wakes every 100 microseconds, and on
 * an oversubscribed host takes the CPU from the ranks that it waits for.  The
 * kernel's usual timer slack is therefore multiplied by the ranks for each CPU,
 * up to a time that is still shorter than a wait for the CPU. */
static int local_world_timer_slack_us(const struct local_world *local,
                                      const struct app_exec *exec)
{
    enum { MOST_US = 1000 };
    const struct plan_slot *slot = local->slot;

    if (!plan_oversubscribes(local->plan, slot) || !exec->linkage.is_open_mpi)
        return 0;
    int slack = DEFAULT_TIMER_SLACK_US *
                local->plan->hosts[slot->host].rank_count /
                slot->inventory->host_cpus;
    return slack < MOST_US ? slack : MOST_US;
}

static int local_world_start_rank(const struct local_world *local, int rank,
                                  struct error *error)
{
    const struct app_exec *exec = app_execs_find(local->app_execs, rank);
    const struct rank_binding *binding = local->world->bindings[rank];
    struct task *task = world_task_of(local->world, rank);
    struct strv env = {0};
    int fds[3] = {-1, -1, -1};
    int pmi_fd = pmi_connect(local->pmi, rank, error);

    if (pmi_fd < 0 ||
        output_open_rank(local->config.context->output, local->config.spec,
                         rank, exec->wants_terminal, fds, error) < 0)
        goto done;
    local_world_make_environment(local, rank, pmi_fd, &env);
    task->program = exec->path;
    task->pid = children_start(
        local->config.children,
        &(struct child_spec){
            .step = local->config.spec->step,
            .rank = rank,
            .path = exec->path,
            .argv = exec->argv,
            .env = env.items,
            .directory = exec->directory,
            .cpus = binding->is_bound ? binding->cpus : NULL,
            .limits = local->config.spec->options.limits,
            .timer_slack_us = local_world_timer_slack_us(local, exec),
            .stdin_fd = fds[0],
            .stdout_fd = fds[1],
            .stderr_fd = fds[2],
            .pmi_fd = pmi_fd,
            .exited = exit_monitor_exited_cb,
            .arg = local->exit_monitor,
        },
        error);
done:
    for (size_t i = fds[0] == STDIN_FILENO; i < COUNT_OF(fds); i++)
        file_close(&fds[i]);
    file_close(&pmi_fd);
    strv_release(&env);
    return task->pid ? 0 : -1;
}

int local_world_start(struct local_world *local, struct error *error)
{
    if (local->exit_monitor)
        exit_monitor_start(local->exit_monitor);
    if (local->pmi && !app_execs_has_container(local->app_execs) &&
        file_is_regular(local->topology_file))
        pmi_offer_topology(local->pmi, local->topology_file);
    for (int i = 0; i < local->slot->rank_count; i++) {
        if (local_world_start_rank(local, local->slot->ranks[i], error) < 0)
            return -1;
    }
    return 0;
}

void local_world_notify(const struct local_world *local,
                        const struct job_msg *msg)
{
    if (msg->rank >= local->plan->rank_count)
        return;
    world_table_note_failed_rank(local->config.world_table, local->world,
                                 msg->rank);
    if (local->pmi)
        pmi_note_failed_rank(local->pmi);
    if (local->server)
        server_notify_rank_failed(local->world, msg->rank, msg->status,
                                  msg->is_killed_on_request);
}

void local_world_claim_files(const struct local_world *local)
{
    shm_files_claim_tasks(local->config.context->session_dir, local->world);
}

/* The ranks are stopped, so that they create no file in /dev/shm between the
 * claim and their death. */
static void local_world_prepare_kill(const struct local_world *local)
{
    for (int i = 0; i < local->world->task_count; i++) {
        const struct task *task = &local->world->tasks[i];

        if (task->pid > 0 && !task->is_reaped)
            kill(-task->pid, SIGSTOP);
    }
    local_world_claim_files(local);
}

void local_world_kill(const struct local_world *local)
{
    local_world_prepare_kill(local);
    for (int i = 0; i < local->slot->rank_count; i++) {
        struct task *task = &local->world->tasks[i];

        if (task->pid > 0 && !task->is_reaped) {
            task->requested_signal = SIGKILL;
            kill(-task->pid, SIGKILL);
        }
    }
}

void local_world_find_ending(struct local_world *local)
{
    if (local->exit_monitor)
        exit_monitor_find_ending(local->exit_monitor);
}

int local_world_receive(const struct local_world *local,
                        const struct message *message, struct reader *reader)
{
    return local->island_link
               ? island_link_receive(local->island_link, message, reader)
               : 0;
}

/* Return whether a rank may have left its program running.  SIGTERM ends a
 * wrapper script at once, while the program behind it may be writing a
 * checkpoint. */
static bool local_world_was_cut_short(const struct local_world *local)
{
    for (int i = 0; i < local->slot->rank_count; i++) {
        if (WIFSIGNALED(local->world->tasks[i].wait_status) ||
            local->world->clients[local->slot->ranks[i]].state == CLIENT_ACTIVE)
            return true;
    }
    return false;
}

bool local_world_is_idle(const struct local_world *local, bool is_terminating)
{
    for (int i = 0; i < local->slot->rank_count; i++) {
        if (local->world->tasks[i].pid && !local->world->tasks[i].is_reaped)
            return false;
    }
    return (!local->exit_monitor ||
            exit_monitor_is_idle(local->exit_monitor)) &&
           !(is_terminating && local_world_was_cut_short(local) &&
             children_have_processes(local->config.children,
                                     local->config.spec->step));
}

bool local_world_has_had_clients(const struct local_world *local)
{
    for (int i = 0; i < local->slot->rank_count; i++) {
        if (local->world->clients[local->slot->ranks[i]].state != CLIENT_ABSENT)
            return true;
    }
    return false;
}

void local_world_cancel_syncs(struct local_world *local)
{
    if (local->island_link)
        island_link_cancel_syncs(local->island_link);
}

void local_world_expect_kill(struct local_world *local)
{
    local_world_prepare_kill(local);
    if (local->exit_monitor)
        exit_monitor_expect_kill(local->exit_monitor);
}
