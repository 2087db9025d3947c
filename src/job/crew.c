#include "job/crew.h"

#include <sys/wait.h>

#include "base/file.h"
#include "base/signals.h"
#include "base/status.h"
#include "base/text.h"
#include "host/host.h"
#include "host/topology.h"
#include "job/census.h"
#include "job/island.h"
#include "job/protocol.h"
#include "job/watch.h"
#include "ranks/wrapped.h"
#include "serve/pmi.h"
#include "serve/server.h"

enum {
    SERVER_DESCRIPTORS = 24,
    RANK_DESCRIPTORS = 4, /* stdout, stderr, PMI, a wrapped program */
};

struct crew {
    struct crew_config config;
    const struct plan *plan;
    const struct plan_slot *slot;
    struct world *world;
    struct fences *fences;
    struct ranks *ranks;
    struct doorway doorway; /* the island's directories */
    char *topology_file;    /* in them, for the MPICH family */
    struct island *island; /* NULL in a slot that has no rank and serves none */
    struct server *server; /* NULL in one that serves none */
    struct command *command;  /* NULL in one that has no rank */
    struct pmi *pmi;          /* likewise */
    struct watch *watch;      /* from the start until the ranks are killed */
    struct fault desertion;   /* the last that we reported */
    struct wrapped **wrapped; /* by rank within the slot */
    bool has_signal_death;
    bool is_terminating;
    bool is_killed;
};

static void crew_report(struct crew *crew, const struct fault *fault)
{
    /* Every rank that exits 0 may be a deserter; one of a kind is enough. */
    if (fault->kind < FAULT_SUSPECT) {
        if (fault->kind == crew->desertion.kind &&
            fault->rounds == crew->desertion.rounds)
            return;
        crew->desertion = *fault;
    }
    protocol_send_fault(crew->config.mesh, fault);
}

/* If the script soon exits with the program's status, that counts instead. */
static void judge_wrapped_cb(int rank, int rounds, void *arg)
{
    struct crew *crew = arg;
    const struct client *client = &crew->world->clients[rank];

    if (client->state != CLIENT_ACTIVE || client->rounds != rounds ||
        client->has_exited || crew->is_killed)
        return;
    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault = {.kind = FAULT_UNFINALIZED, .rounds = rounds};
    island_note_exit(crew->island, rank);
    error_set_status(&fault.error, STATUS_DESERTED,
                     "the MPI program in the script of %s crashed, or exited "
                     "without calling MPI_Finalize",
                     who);
    crew_report(crew, &fault);
    free(who);
}

static void wrapped_ended_cb(int rank, void *arg)
{
    struct crew *crew = arg;
    int rounds = crew->world->clients[rank].rounds;

    pmi_catch_up(crew->pmi, rank);
    island_catch_up(crew->island, rank, judge_wrapped_cb, rounds);
}

static void crew_follow_client(struct crew *crew, int rank)
{
    struct wrapped **wrapped = &crew->wrapped[rank - crew->slot->first_rank];

    wrapped_destroy(*wrapped);
    *wrapped = NULL;
    if (crew->world->clients[rank].state == CLIENT_ACTIVE)
        *wrapped = wrapped_create(crew->config.loop, rank,
                                  ranks_pid(crew->ranks, rank),
                                  wrapped_ended_cb, crew);
}

static void changed_cb(int rank, void *arg)
{
    struct crew *crew = arg;

    if (plan_slot_of(crew->plan, rank) == crew->slot)
        crew_follow_client(crew, rank);
    else
        island_pass_on(crew->island, rank);
    if (crew->watch)
        watch_note_change(crew->watch);
}

static void aborted_cb(int rank, int code, const char *text, void *arg)
{
    struct crew *crew = arg;
    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault = fault_of_abort(who, code, text);

    crew_report(crew, &fault);
    free(who);
}

static void misbehaved_cb(int rank, const char *how, void *arg)
{
    struct crew *crew = arg;
    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault = {.kind = FAULT_CAUSE};

    error_set(&fault.error, "%s %s", who, how);
    crew_report(crew, &fault);
    free(who);
}

static void judge_exit_cb(int rank, int wait_status, void *arg)
{
    struct crew *crew = arg;
    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault =
        fault_of_exit(who, wait_status, &crew->world->clients[rank]);

    if (fault.kind == FAULT_ABSENT && fault.rounds == 0 && crew->watch)
        watch_note_absent(crew->watch, rank);
    crew_report(crew, &fault);
    free(who);
}

static void exited_cb(int rank, int wait_status, void *arg)
{
    struct crew *crew = arg;

    pmi_catch_up(crew->pmi, rank);
    island_note_exit(crew->island, rank);
    crew->has_signal_death |= WIFSIGNALED(wait_status);
    /* One that was dying already keeps its own status, and may be the cause. */
    if (crew->is_killed && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL)
        return;
    /* News of a crash must be ahead of its victims', so it waits for no one. */
    if (WIFSIGNALED(wait_status) && !crew->server)
        judge_exit_cb(rank, wait_status, crew);
    else
        island_catch_up(crew->island, rank, judge_exit_cb, wait_status);
}

static void island_progressed_cb(void *arg)
{
    const struct crew *crew = arg;

    crew->config.progressed(crew->config.arg);
}

static int crew_write_hosts(const struct crew *crew, struct error *error)
{
    struct buf hosts = {0};

    for (int rank = 0; rank < crew->plan->rank_count; rank++)
        buf_printf(&hosts, "%s\n",
                   plan_slot_of(crew->plan, rank)->inventory->host);
    int rc = workspace_write_hosts(crew->config.workspace, &hosts, error);
    buf_release(&hosts);
    return rc;
}

/* The PMIx library hangs or crashes when it runs out, so count first. */
int crew_check_descriptors(const struct crew_config *config,
                           struct error *error)
{
    const struct plan *plan = config->briefing->plan;
    const struct plan_island *served =
        plan_served_by(plan, config->slot->index);
    int clients = served ? served->rank_count : 0;
    int count = plan->slots[config->slot->index].rank_count;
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

static bool crew_may_use_pmi(const struct crew *crew)
{
    const struct command *command = crew->command;

    return !command ||
           (command->linkage.mpi_library && !command->linkage.is_open_mpi);
}

static int crew_start_server(struct crew *crew,
                             const struct plan_island *served,
                             struct error *error)
{
    const struct server_config config = {
        .loop = crew->config.loop,
        .mesh = crew->config.mesh,
        .fences = crew->fences,
        .node_name = served->name,
        .directory = crew->doorway.directory,
        .topology = survey_yield_topology(crew->config.survey, error),
        .key_scope = crew->config.briefing->settings.rank_keys,
        .is_hidden =
            crew->command && crew->command->containment == CONTAINMENT_FULL,
    };

    if (config.topology && crew_may_use_pmi(crew))
        topology_write(config.topology, crew->topology_file);
    crew->server = config.topology ? server_create(&config, error) : NULL;
    return crew->server ? server_add_world(crew->server, crew->world, error)
                        : -1;
}

static int crew_prepare_ranks(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;

    crew->command = command_create(
        &(struct command_config){config->argv, config->slot, config->briefing,
                                 config->workspace, crew->doorway.shared_memory,
                                 survey_rdma(config->survey)},
        error);
    if (!crew->command || crew_write_hosts(crew, error) < 0)
        return -1;
    crew->pmi = pmi_create(config->loop, crew->fences, crew->world);
    return 0;
}

static int crew_prepare(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;
    const struct plan_island *served =
        plan_served_by(crew->plan, config->slot->index);
    struct doorway own = doorway_of(config->workspace);

    crew->doorway = doorway_for(served ? &own : survey_doorway(config->survey),
                                crew->plan->islands[crew->slot->island].reach);
    doorway_release(&own);
    crew->topology_file = xasprintf("%s/topology.xml", crew->doorway.directory);
    if (crew_check_descriptors(config, error) < 0 ||
        workspace_make(config->workspace, error) < 0 ||
        (crew->slot->rank_count > 0 && crew_prepare_ranks(crew, error) < 0) ||
        (served && crew_start_server(crew, served, error) < 0))
        return -1;
    crew->island = island_create(config->mesh, crew->world, crew->server,
                                 island_progressed_cb, crew, error);
    return crew->island ? 0 : -1;
}

struct crew *crew_create(const struct crew_config *config, struct error *error)
{
    static const struct world_ops ops = {changed_cb, aborted_cb, misbehaved_cb};
    const struct briefing *briefing = config->briefing;
    struct crew *crew = xcalloc(1, sizeof(*crew));

    crew->config = *config;
    crew->plan = briefing->plan;
    crew->slot = &crew->plan->slots[config->slot->index];
    crew->world =
        world_create(briefing->name, briefing->tag, crew->plan,
                     briefing->places, config->slot->index, &ops, crew);
    crew->wrapped =
        xcalloc((size_t)crew->slot->rank_count, sizeof(struct wrapped *));
    crew->fences = fences_create(config->loop, config->mesh);
    crew->ranks = ranks_create(crew->slot->first_rank, crew->slot->rank_count,
                               config->keeper, exited_cb, crew);
    if (crew->slot->island >= 0 && crew_prepare(crew, error) < 0) {
        crew_destroy(crew);
        return NULL;
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    island_destroy(crew->island);
    for (int i = 0; i < crew->slot->rank_count; i++)
        wrapped_destroy(crew->wrapped[i]);
    free(crew->wrapped);
    watch_destroy(crew->watch);
    server_close(crew->server);
    fences_destroy(crew->fences);
    pmi_destroy(crew->pmi);
    ranks_destroy(crew->ranks);
    command_destroy(crew->command);
    world_destroy(crew->world);
    doorway_release(&crew->doorway);
    free(crew->topology_file);
    free(crew);
}

bool crew_is_ready(const struct crew *crew)
{
    return !crew->island || island_is_ready(crew->island);
}

void crew_pack_ready(const struct crew *crew, struct buf *out)
{
    command_pack_ready(crew->command, NULL, out);
}

static int crew_start_rank(const struct crew *crew, int rank,
                           struct error *error)
{
    const struct command *command = crew->command;
    const struct place *place = crew->world->places[rank];
    struct strv env = {0};
    int pipes[2] = {-1, -1};
    int pmi_fd = pmi_connect(crew->pmi, rank, error);
    int rc = -1;

    if (pmi_fd < 0 ||
        output_open_rank(crew->config.output, rank, pipes, error) < 0)
        goto done;
    environment_for_rank(command->environment, rank, place, pmi_fd, &env);
    island_set_environment(crew->island, rank, &env);
    if (command->containment != CONTAINMENT_NONE)
        environment_pass_into_container(&env);
    rc = ranks_start(crew->ranks,
                     &(struct rank_start){
                         .rank = rank,
                         .path = command->path,
                         .argv = command->argv,
                         .env = env.items,
                         .directory = command->directory,
                         .cpus = place->is_bound ? place->cpus : NULL,
                         .reads_stdin = rank == 0,
                         .stdout_fd = pipes[0],
                         .stderr_fd = pipes[1],
                         .pmi_fd = pmi_fd,
                     },
                     error);
done:
    file_close(&pipes[0]);
    file_close(&pipes[1]);
    file_close(&pmi_fd);
    strv_release(&env);
    return rc;
}

int crew_start(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;

    if (crew->island)
        crew->watch = watch_create(config->loop, config->mesh, crew->world,
                                   crew->ranks, crew->command);
    if (crew->pmi && crew->command->containment == CONTAINMENT_NONE &&
        file_is_regular(crew->topology_file))
        pmi_offer_topology(crew->pmi, crew->topology_file);
    for (int i = 0; i < crew->slot->rank_count; i++) {
        if (crew_start_rank(crew, crew->slot->first_rank + i, error) < 0)
            return -1;
    }
    return 0;
}

void crew_reap(struct crew *crew)
{
    ranks_reap(crew->ranks);
}

void crew_signal(struct crew *crew, int signo)
{
    crew->is_terminating |= signals_is_terminating(signo);
    ranks_signal(crew->ranks, signo);
}

void crew_note_deserter(struct crew *crew, int rounds)
{
    if (crew->watch)
        watch_note_deserter(crew->watch, rounds);
}

void crew_count(const struct crew *crew, struct buf *out)
{
    census_answer(crew->world, out);
}

/* SIGTERM ends a wrapper script at once, while the program behind it may be
 * writing its checkpoint. */
static bool crew_may_be_checkpointing(const struct crew *crew)
{
    bool is_cut_short = crew->has_signal_death;

    for (int i = 0; i < crew->slot->rank_count; i++)
        is_cut_short |=
            crew->world->clients[crew->slot->first_rank + i].state ==
            CLIENT_ACTIVE;
    return crew->is_terminating && is_cut_short &&
           ranks_have_processes(crew->ranks);
}

bool crew_is_idle(const struct crew *crew)
{
    return ranks_running(crew->ranks) == 0 &&
           (!crew->island || island_is_settled(crew->island)) &&
           !crew_may_be_checkpointing(crew);
}

bool crew_kill(struct crew *crew)
{
    if (crew->island)
        island_give_up(crew->island);
    if (!crew->is_killed)
        ranks_reap(crew->ranks);
    crew->is_killed = true;
    watch_destroy(crew->watch);
    crew->watch = NULL;
    return ranks_kill(crew->ranks);
}
