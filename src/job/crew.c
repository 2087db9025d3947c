#include "job/crew.h"

#include <sys/wait.h>

#include "base/file.h"
#include "base/signals.h"
#include "base/status.h"
#include "base/text.h"
#include "host/host.h"
#include "job/census.h"
#include "job/protocol.h"
#include "job/watch.h"
#include "ranks/wrapped.h"
#include "serve/pmi.h"
#include "serve/server.h"

enum {
    SERVER_DESCRIPTORS = 24,
    RANK_DESCRIPTORS = 5, /* stdout, stderr, PMI, PMIx, a wrapped program */
};

struct crew {
    struct crew_config config;
    const struct plan *plan;
    const struct plan_slot *slot;
    struct world *world;
    struct fences *fences;
    struct ranks *ranks;
    /* These are NULL in a slot without ranks. */
    struct command *command;
    struct server *server;
    struct pmi *pmi;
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

static void crew_catch_up(const struct crew *crew, int rank)
{
    server_catch_up(crew->server);
    pmi_catch_up(crew->pmi, rank);
}

/* If the script soon exits with the program's status, that counts instead. */
static void wrapped_ended_cb(int rank, void *arg)
{
    struct crew *crew = arg;
    const struct client *client = &crew->world->clients[rank];
    int rounds = client->rounds;

    crew_catch_up(crew, rank);
    if (client->state != CLIENT_ACTIVE || client->rounds != rounds ||
        client->has_exited || crew->is_killed)
        return;
    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault = {.kind = FAULT_UNFINALIZED, .rounds = rounds};
    world_note_exit(crew->world, rank);
    error_set_status(&fault.error, STATUS_DESERTED,
                     "the MPI program in the script of %s crashed, or exited "
                     "without calling MPI_Finalize",
                     who);
    crew_report(crew, &fault);
    free(who);
}

static void changed_cb(int rank, void *arg)
{
    struct crew *crew = arg;
    struct wrapped **wrapped = &crew->wrapped[rank - crew->slot->first_rank];

    wrapped_destroy(*wrapped);
    *wrapped = NULL;
    if (crew->world->clients[rank].state == CLIENT_ACTIVE)
        *wrapped = wrapped_create(crew->config.loop, rank,
                                  ranks_pid(crew->ranks, rank),
                                  wrapped_ended_cb, crew);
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

static void exited_cb(int rank, int wait_status, void *arg)
{
    struct crew *crew = arg;

    crew_catch_up(crew, rank);
    world_note_exit(crew->world, rank);
    crew->has_signal_death |= WIFSIGNALED(wait_status);
    /* One that was dying already keeps its own status, and may be the cause. */
    if (crew->is_killed && WIFSIGNALED(wait_status) &&
        WTERMSIG(wait_status) == SIGKILL)
        return;

    char *who = briefing_name_rank(crew->plan, rank);
    struct fault fault =
        fault_of_exit(who, wait_status, &crew->world->clients[rank]);
    if (fault.kind == FAULT_ABSENT && fault.rounds == 0 && crew->watch)
        watch_note_absent(crew->watch, rank);
    crew_report(crew, &fault);
    free(who);
}

static int crew_build_workspace(const struct crew *crew, struct error *error)
{
    struct buf hosts = {0};

    for (int rank = 0; rank < crew->plan->rank_count; rank++)
        buf_printf(&hosts, "%s\n",
                   plan_slot_of(crew->plan, rank)->inventory->host);
    int rc = workspace_build(crew->config.workspace, &hosts, error);
    buf_release(&hosts);
    return rc;
}

/* The PMIx library hangs or crashes when it runs out, so count first. */
static int crew_check_descriptors(const struct crew *crew, struct error *error)
{
    int count = crew->slot->rank_count;
    int short_by = SERVER_DESCRIPTORS + RANK_DESCRIPTORS * count -
                   host_spare_descriptors();

    if (short_by <= 0)
        return 0;
    return error_set(error,
                     "too few file descriptors for %d rank%s; raise 'ulimit "
                     "-n' by %d, or run fewer ranks in a slot",
                     count, text_plural(count), short_by);
}

static int crew_prepare(struct crew *crew, struct error *error)
{
    const struct crew_config *config = &crew->config;
    const struct server_config server = {
        .loop = config->loop,
        .mesh = config->mesh,
        .fences = crew->fences,
        .node_name = crew->plan->islands[crew->slot->island].name,
        .directory = config->workspace->directory,
    };

    if (crew_check_descriptors(crew, error) < 0)
        return -1;
    crew->command = command_create(config->argv, config->slot, config->briefing,
                                   config->workspace, error);
    if (!crew->command || crew_build_workspace(crew, error) < 0)
        return -1;
    crew->pmi = pmi_create(config->loop, crew->fences, crew->world);
    crew->server = server_create(&server, error);
    return crew->server ? server_add_world(crew->server, crew->world, error)
                        : -1;
}

struct crew *crew_create(const struct crew_config *config, struct error *error)
{
    static const struct world_ops ops = {changed_cb, aborted_cb, misbehaved_cb};
    const struct briefing *briefing = config->briefing;
    struct crew *crew = xcalloc(1, sizeof(*crew));

    crew->config = *config;
    crew->plan = briefing->plan;
    crew->slot = &crew->plan->slots[config->slot->index];
    crew->world = world_create(briefing->name, briefing->tag, crew->plan,
                               config->slot->index, &ops, crew);
    crew->wrapped =
        xcalloc((size_t)crew->slot->rank_count, sizeof(struct wrapped *));
    crew->fences = fences_create(config->loop, config->mesh);
    crew->ranks = ranks_create(crew->slot->first_rank, crew->slot->rank_count,
                               config->keeper, exited_cb, crew);
    if (crew->slot->rank_count > 0 && crew_prepare(crew, error) < 0) {
        crew_destroy(crew);
        return NULL;
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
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
    free(crew);
}

static int crew_start_rank(const struct crew *crew, int rank,
                           struct error *error)
{
    const struct command *command = crew->command;
    struct strv env = {0};
    int pipes[2] = {-1, -1};
    int pmi_fd = pmi_connect(crew->pmi, rank, error);
    int rc = -1;

    if (pmi_fd < 0 ||
        output_open_rank(crew->config.output, rank, pipes, error) < 0)
        goto done;
    environment_for_rank(command->environment, rank, pmi_fd, &env);
    if (server_set_environment(crew->world, rank, &env, error) < 0)
        goto done;
    rc = ranks_start(crew->ranks,
                     &(struct rank_start){
                         .rank = rank,
                         .path = command->path,
                         .argv = command->argv,
                         .env = env.items,
                         .directory = command->directory,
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

    if (crew->slot->rank_count > 0)
        crew->watch = watch_create(config->loop, config->mesh, crew->world,
                                   crew->ranks, crew->command);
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
    return ranks_running(crew->ranks) == 0 && !crew_may_be_checkpointing(crew);
}

bool crew_kill(struct crew *crew)
{
    if (!crew->is_killed)
        ranks_reap(crew->ranks);
    crew->is_killed = true;
    watch_destroy(crew->watch);
    crew->watch = NULL;
    return ranks_kill(crew->ranks);
}
