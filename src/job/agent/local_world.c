#include "job/agent/local_world.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "env/torch.h"
#include "host/host.h"
#include "host/topology.h"
#include "job/agent/app_execs.h"
#include "job/agent/exit_monitor.h"
#include "job/census.h"

enum {
    SERVER_DESCRIPTORS = 24,
    RANK_DESCRIPTORS = 4, /* stdout, stderr, PMI, a wrapped program */
};

struct crew {
    struct crew_config config;
    const struct plan *plan;
    const struct plan_slot *slot;
    struct world *world;
    struct island_dirs island_dirs; /* the island's directories */
    char *topology_file;            /* in them, for the MPICH family */
    char *directory;                /* likewise, for this world's files */
    char *hostfile;                 /* in our own */
    struct server *server;          /* this slot's, if it has one */
    struct repertory *repertory;    /* NULL in a slot that has no rank */
    struct pmi *pmi;                /* likewise */
    struct island *island;          /* NULL in one that also serves none */
    struct coroner *coroner;        /* likewise */
    bool is_linked;
};

static void changed_cb(int rank, void *arg)
{
    const struct crew *crew = arg;

    if (plan_slot_of(crew->plan, rank) != crew->slot)
        island_pass_on(crew->island, rank);
    coroner_note_change(crew->coroner, rank);
}

static void aborted_cb(int rank, int code, const char *text, void *arg)
{
    const struct crew *crew = arg;

    coroner_note_abort(crew->coroner, rank, code, text);
}

static void protocol_error_cb(int rank, const char *how, void *arg)
{
    const struct crew *crew = arg;

    coroner_note_protocol_error(crew->coroner, rank, how);
}

static void connected_cb(void *arg)
{
    struct crew *crew = arg;

    if (!crew->is_linked && crew->plan->world > 0)
        protocol_send_int(crew->config.stage->mesh, 0, JOB_CONNECTED,
                          crew->plan->world);
    crew->is_linked = true;
}

static int crew_write_hosts(struct crew *crew, struct error *error)
{
    struct buf hosts = {0};

    for (int rank = 0; rank < crew->plan->rank_count; rank++)
        buf_printf(&hosts, "%s\n",
                   plan_slot_of(crew->plan, rank)->inventory->host);
    crew->hostfile = session_dir_write_hosts(crew->config.stage->session_dir,
                                             crew->plan->world, &hosts, error);
    buf_release(&hosts);
    return crew->hostfile ? 0 : -1;
}

/* The PMIx library hangs or crashes when it runs out, so count first. */
int crew_check_descriptors(const struct plan *plan, int slot,
                           struct error *error)
{
    const struct plan_island *served = plan_served_by(plan, slot);
    int clients = served ? served->rank_count : 0;
    int count = plan->slots[slot].rank_count;
    int short_by = SERVER_DESCRIPTORS + clients + RANK_DESCRIPTORS * count -
                   host_spare_descriptors();

    if (short_by <= 0)
        return 0;
    if (clients > count)
        return error_set(error,
                         "too few file descriptors to serve the %d ranks of "
                         "this host; raise 'ulimit -n' by %d, or add "
                         "--separate-slots",
                         clients, short_by);
    return error_set(error,
                     "too few file descriptors for %d rank%s; raise 'ulimit "
                     "-n' by %d, or run fewer ranks in a slot",
                     count, text_plural(count), short_by);
}

static int crew_prepare_ranks(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;

    if (crew_write_hosts(crew, error) < 0)
        return -1;
    crew->repertory = repertory_create(
        &(struct command_config){.slot = config->stage->slot,
                                 .spec = config->spec,
                                 .hostfile = crew->hostfile,
                                 .shared_memory =
                                     crew->island_dirs.shared_memory,
                                 .rdma = survey_rdma(config->stage->survey)},
        error);
    if (!crew->repertory)
        return -1;
    crew->pmi = pmi_create(config->world_table, crew->world);
    return 0;
}

static int crew_prepare(struct crew *crew, struct error *error)
{
    const struct stage *stage = crew->config.stage;
    bool serves = plan_served_by(crew->plan, stage->slot->index) != NULL;
    struct island_dirs own = island_dirs_of(stage->session_dir);

    crew->island_dirs = island_dirs_for_access(
        serves ? &own : survey_island_dirs(stage->survey),
        crew->plan->islands[crew->slot->island].shm_access);
    island_dirs_release(&own);
    crew->topology_file =
        xasprintf("%s/topology.xml", crew->island_dirs.directory);
    if (crew_check_descriptors(crew->plan, stage->slot->index, error) < 0 ||
        session_dir_make(stage->session_dir, error) < 0)
        return -1;
    if (serves && crew->plan->world > 0) {
        crew->directory = xasprintf("%s/world.%d", crew->island_dirs.directory,
                                    crew->plan->world);
        if (mkdir(crew->directory, 0700) < 0)
            return error_set_errno(error, "cannot create %s", crew->directory);
    }
    return crew->slot->rank_count > 0 ? crew_prepare_ranks(crew, error) : 0;
}

struct crew *crew_create(const struct crew_config *config, struct error *error)
{
    static const struct world_ops ops = {changed_cb, aborted_cb,
                                         protocol_error_cb, connected_cb};
    const struct world_spec *spec = config->spec;
    int index = config->stage->slot->index;
    struct crew *crew = xcalloc(1, sizeof(*crew));

    crew->config = *config;
    crew->plan = spec->plan;
    crew->slot = &crew->plan->slots[index];
    crew->world = world_create(
        &(struct world_config){
            .name_stem = spec->name,
            .tag_stem = spec->tag,
            .plan = crew->plan,
            .bindings = spec->bindings,
            .apps = world_spec_has_common_apps(spec) ? spec->apps : NULL,
            .spawn = spec->first ? &spec->spawn : NULL,
            .slot = index,
        },
        &ops, crew);
    world_table_add_world(config->world_table, crew->world);
    if (world_spec_check_apps(spec, error) < 0 ||
        (crew->slot->island >= 0 && crew_prepare(crew, error) < 0)) {
        crew_destroy(crew);
        return NULL;
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    coroner_destroy(crew->coroner);
    island_destroy(crew->island);
    world_table_remove_world(crew->config.world_table, crew->world);
    if (crew->server)
        server_remove_world(crew->server, crew->world);
    pmi_destroy(crew->pmi);
    repertory_destroy(crew->repertory);
    world_destroy(crew->world);
    if (crew->directory)
        file_remove_tree(crew->directory);
    if (crew->hostfile)
        file_remove_tree(crew->hostfile);
    island_dirs_release(&crew->island_dirs);
    free(crew->directory);
    free(crew->hostfile);
    free(crew->topology_file);
    free(crew);
}

void crew_furnish_server(const struct crew *crew, struct server_config *config)
{
    const struct command *command =
        crew->repertory ? repertory_chief(crew->repertory) : NULL;

    config->node_name = crew->plan->islands[crew->slot->island].name;
    config->directory = crew->island_dirs.directory;
    config->is_hidden =
        command && command->container_isolation == CONTAINER_ISOLATES_MEMORY;
    if (!command ||
        (command->linkage.mpi_library && !command->linkage.is_open_mpi))
        topology_write(config->topology, crew->topology_file);
}

int crew_meet_server(struct crew *crew, struct server *server,
                     struct error *error)
{
    const char *directory =
        crew->directory ? crew->directory : crew->island_dirs.directory;

    crew->server = server;
    return server_add_world(
        server, crew->world,
        directory ? directory : crew->config.stage->session_dir->directory,
        error);
}

int crew_open(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;

    if (crew->slot->island < 0)
        return 0;
    crew->island = island_create(
        config->world_table, crew->world,
        plan_served_by(crew->plan, crew->world->slot) ? crew->server : NULL,
        config->progressed, config->arg, error);
    if (!crew->island)
        return -1;
    crew->coroner = coroner_create(&(struct coroner_config){
        config->world_table, crew->world, crew->island, crew->pmi,
        crew->repertory, config->spec->settings.keep_going});
    return 0;
}

bool crew_is_ready(const struct crew *crew)
{
    return !crew->island || island_is_ready(crew->island);
}

void crew_pack_ready(const struct crew *crew, struct buf *out)
{
    command_pack_ready(
        crew->repertory ? repertory_chief(crew->repertory) : NULL, NULL, out);
}

/* srun shows every task all of the node's GPUs, unless they are by task. */
static enum torch_node slot_torch_node(const struct slot *slot)
{
    return slot->slurm == SLOT_IS_SLURM_TASK && !slot->tasks_own_gpus
               ? TORCH_NODE_IS_HOST
               : TORCH_NODE_IS_SLOT;
}

static void crew_make_environment(const struct crew *crew, int rank, int pmi_fd,
                                  struct strv *env)
{
    const struct command *command = repertory_command_of(crew->repertory, rank);

    environment_for_rank(command->environment, rank,
                         crew->world->bindings[rank], pmi_fd, env);
    island_set_environment(crew->island, rank, env);
    if (crew->config.spec->settings.torch && crew->plan->world == 0)
        torch_set_variables(env, crew->plan, rank,
                            &crew->config.spec->net_config,
                            slot_torch_node(crew->config.stage->slot));
    if (command->container_isolation != CONTAINER_NONE)
        environment_pass_into_container(env);
}

static int crew_start_rank(const struct crew *crew, int rank,
                           struct error *error)
{
    const struct command *command = repertory_command_of(crew->repertory, rank);
    const struct rank_binding *binding = crew->world->bindings[rank];
    struct task *task = world_task_of(crew->world, rank);
    struct strv env = {0};
    int pipes[2] = {-1, -1};
    int pmi_fd = pmi_connect(crew->pmi, rank, error);

    if (pmi_fd < 0 ||
        output_open_rank(crew->config.stage->output, crew->plan->world, rank,
                         pipes, error) < 0)
        goto done;
    crew_make_environment(crew, rank, pmi_fd, &env);
    task->program = command->path;
    task->pid =
        children_start(crew->config.children,
                       &(struct child_spec){
                           .rank = rank,
                           .path = command->path,
                           .argv = command->argv,
                           .env = env.items,
                           .directory = command->directory,
                           .cpus = binding->is_bound ? binding->cpus : NULL,
                           .reads_stdin = rank == 0 && crew->plan->world == 0,
                           .stdout_fd = pipes[0],
                           .stderr_fd = pipes[1],
                           .pmi_fd = pmi_fd,
                           .exited = coroner_exited_cb,
                           .arg = crew->coroner,
                       },
                       error);
done:
    file_close(&pipes[0]);
    file_close(&pipes[1]);
    file_close(&pmi_fd);
    strv_release(&env);
    return task->pid ? 0 : -1;
}

int crew_start(struct crew *crew, struct error *error)
{
    if (crew->coroner)
        coroner_start(crew->coroner);
    if (crew->pmi && !repertory_has_container(crew->repertory) &&
        file_is_regular(crew->topology_file))
        pmi_offer_topology(crew->pmi, crew->topology_file);
    for (int i = 0; i < crew->slot->rank_count; i++) {
        if (crew_start_rank(crew, crew->slot->ranks[i], error) < 0)
            return -1;
    }
    return 0;
}

static void crew_on_died(const struct crew *crew, struct reader *reader)
{
    int rank = reader_int(reader, 0, crew->plan->rank_count - 1);
    int status = reader_int(reader, 0, STATUS_MAX);
    bool is_killed_on_request = reader_bool(reader);

    if (reader->failed)
        return;
    world_table_note_failed_rank(crew->config.world_table, crew->world, rank);
    if (crew->pmi)
        pmi_note_failed_rank(crew->pmi);
    if (crew->server)
        server_notify_rank_failed(crew->world, rank, status,
                                  is_killed_on_request);
}

static void crew_answer_census(const struct crew *crew)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_STATUS_REPLY, LANE_BULK);

    buf_pack_int(&message->body, crew->plan->world);
    census_answer(crew->world, &message->body);
    mesh_send(crew->config.stage->mesh, 0, message);
}

void crew_obey(struct crew *crew, enum job_kind kind, struct reader *reader)
{
    if (kind == JOB_RANK_FAILED)
        crew_on_died(crew, reader);
    else if (kind == JOB_STATUS_REQUEST)
        crew_answer_census(crew);
    else if (kind == JOB_EARLY_EXIT && crew->coroner)
        coroner_note_early_exit(crew->coroner,
                                reader_int(reader, 0, INT32_MAX));
}

int crew_receive(const struct crew *crew, const struct message *message,
                 struct reader *reader)
{
    return crew->island ? island_receive(crew->island, message, reader) : 0;
}

/* SIGTERM ends a wrapper script at once, while the program behind it may be
 * writing its checkpoint. */
static bool crew_was_cut_short(const struct crew *crew)
{
    for (int i = 0; i < crew->slot->rank_count; i++) {
        if (WIFSIGNALED(crew->world->tasks[i].wait_status) ||
            crew->world->clients[crew->slot->ranks[i]].state == CLIENT_ACTIVE)
            return true;
    }
    return false;
}

bool crew_is_idle(const struct crew *crew, bool is_terminating)
{
    for (int i = 0; i < crew->slot->rank_count; i++) {
        if (crew->world->tasks[i].pid && !crew->world->tasks[i].is_reaped)
            return false;
    }
    return (!crew->island || island_is_settled(crew->island)) &&
           !(is_terminating && crew_was_cut_short(crew) &&
             children_have_processes(crew->config.children));
}

void crew_give_up(struct crew *crew)
{
    if (crew->island)
        island_give_up(crew->island);
}

void crew_expect_kill(struct crew *crew)
{
    if (crew->coroner)
        coroner_expect_kill(crew->coroner);
}
