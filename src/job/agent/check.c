#include "job/agent/check.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "host/ucx_probe.h"
#include "job/agent/app_exec.h"
#include "job/agent/check_host.h"

#define UCX_HINT                                                               \
    "see the findings above, and 'ucx_info -d' in a slot; or use --fabric tcp"

struct exam {
    struct stage config;
    const char *host;
    struct findings findings;
    struct command *command; /* NULL if it has no rank, or no program */
    struct ucx_probe *probe;
    const struct ucx_result *result; /* the probe's, once it has any */
    char *peer; /* its worker's address, once it has come; empty for none */
    bool has_told;
    bool has_called;
    bool is_done;
};

/* The next slot round the ring of those that have ranks. */
static int exam_successor(const struct exam *exam)
{
    const struct plan *plan = exam->config.spec->plan;
    int slot = exam->config.slot->index;

    do
        slot = (slot + 1) % plan->slot_count;
    while (plan->slots[slot].rank_count == 0);
    return slot;
}

static bool exam_needs_ucx(const struct exam *exam)
{
    const struct net_config *net_config = &exam->config.spec->net_config;
    const struct command *command = exam->command;

    return net_config->fabric == FABRIC_UCX ||
           (command && command->linkage.ucx_library &&
            !command->linkage.is_open_mpi) ||
           (command && net_config->has_rdma &&
            command->rdma_use >= RDMA_USE_BETWEEN_NODES);
}

static void exam_judge_ucx(struct exam *exam)
{
    const struct ucx_result *result = exam->result;
    struct finding_key key = {exam->host, CHECK_UCX, SEVERITY_OK, NULL};
    struct strv transports = result->transports;

    strv_sort(&transports);
    char *list = strv_join(&transports);
    if (result->is_absent) {
        findings_add(&exam->findings, key,
                     "none was found to ask; an MPI may bring its own");
    } else if (result->failure) {
        key.severity =
            exam_needs_ucx(exam) ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = UCX_HINT;
        findings_add(&exam->findings, key, "UCX %s failed in %s",
                     result->version ? result->version : "itself",
                     result->failure);
    } else {
        findings_add(&exam->findings, key,
                     "UCX %s opens %s, registers memory and %s",
                     result->version, list[0] ? list : "no network",
                     result->is_connected ? "reaches the next worker"
                                          : "has no worker to call");
    }
    free(list);
}

static void exam_advance(struct exam *exam)
{
    const struct ucx_result *result = exam->result;

    if (exam->is_done || !result || !(result->address || result->is_finished))
        return;
    if (!exam->has_told) {
        struct message *message = message_create(CHANNEL_CHECK, 0, LANE_BULK);

        buf_pack_string(&message->body, result->address ? result->address : "");
        mesh_send(exam->config.mesh, exam_successor(exam), message);
        exam->has_told = true;
    }
    if (exam->peer && exam->peer[0] && !exam->has_called) {
        ucx_probe_connect(exam->probe, exam->peer);
        exam->has_called = true;
    }
    if (result->is_finished || result->is_connected ||
        (exam->peer && !exam->peer[0])) {
        exam_judge_ucx(exam);
        exam->is_done = true;
        exam->config.progressed(exam->config.arg);
    }
}

static void probed_cb(const struct ucx_result *result, void *arg)
{
    struct exam *exam = arg;

    exam->result = result;
    exam_advance(exam);
}

static int receive_cb(struct message *message, void *arg)
{
    struct exam *exam = arg;
    struct reader reader = message_reader(message);
    const char *address = reader_string(&reader, MESSAGE_TEXT_MAX);

    if (!reader_finished(&reader) || exam->peer)
        return -1;
    exam->peer = xstrdup(address);
    exam_advance(exam);
    return 0;
}

static void exam_judge_program(struct exam *exam, const struct command *command,
                               const struct error *error)
{
    struct finding_key key = {exam->host, CHECK_PROGRAM, SEVERITY_FAILURE,
                              NULL};

    if (!command) {
        findings_add_error(&exam->findings, key, error);
    } else if (command->linkage.missing.count > 0) {
        char *list = strv_join(&command->linkage.missing);

        /* A wrapper or a container may yet provide another program's. */
        key.severity =
            command->linkage.cannot_load ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = "install them or transfer them with the job, and name their "
                   "directory with -x LD_LIBRARY_PATH=DIR";
        findings_add(&exam->findings, key, "these libraries are missing: %s",
                     list);
        free(list);
    } else if (command->path) {
        key.severity = SEVERITY_OK;
        findings_add(&exam->findings, key, "%s is there, with its libraries",
                     command->argv[0]);
    }
}

/* It keeps that of the slot's first rank. */
static void exam_find_programs(struct exam *exam, const struct plan_slot *slot)
{
    const struct stage *stage = &exam->config;
    const struct plan_rank *ranks = stage->spec->plan->ranks;
    struct command_config config = {.slot = stage->slot,
                                    .spec = stage->spec,
                                    .hostfile = stage->session_dir->hostfile,
                                    .shared_memory =
                                        stage->session_dir->shared_memory,
                                    .rdma = survey_rdma(stage->survey)};
    struct error error;

    for (int i = 0; i < slot->rank_count; i++) {
        int app = ranks[slot->ranks[i]].app;

        if (i > 0 && app == ranks[slot->ranks[i - 1]].app)
            continue;
        config.app = world_spec_app(stage->spec, app);
        struct command *command =
            world_spec_check_apps(stage->spec, &error) == 0
                ? command_create(&config, &error)
                : NULL;
        exam_judge_program(exam, command, &error);
        if (i == 0)
            exam->command = command;
        else
            command_destroy(command);
    }
}

/* With what its first rank would get. */
static void exam_start_probe(struct exam *exam, int rank)
{
    struct strv env = {0};

    if (exam->command)
        environment_for_rank(exam->command->environment, rank,
                             exam->config.spec->bindings[rank], -1, &env);
    else
        strv_extend(&env, environ);
    exam->probe = ucx_probe_create(
        exam->config.loop, env.items,
        exam->command ? exam->command->linkage.ucx_library : NULL, true,
        probed_cb, exam);
    strv_release(&env);
}

struct exam *exam_create(const struct stage *config)
{
    const struct plan_slot *slot =
        &config->spec->plan->slots[config->slot->index];
    struct exam *exam = xcalloc(1, sizeof(*exam));

    exam->config = *config;
    exam->host = config->slot->host;
    exam->is_done = slot->rank_count == 0;
    if (exam->is_done)
        return exam;
    exam_find_programs(exam, slot);
    exam_host(config, &exam->findings);
    mesh_subscribe(config->mesh, CHANNEL_CHECK, receive_cb, exam);
    exam_start_probe(exam, slot->ranks[0]);
    return exam;
}

void exam_destroy(struct exam *exam)
{
    if (!exam)
        return;
    mesh_subscribe(exam->config.mesh, CHANNEL_CHECK, NULL, NULL);
    ucx_probe_destroy(exam->probe);
    command_destroy(exam->command);
    findings_release(&exam->findings);
    free(exam->peer);
    free(exam);
}

bool exam_is_done(const struct exam *exam)
{
    return exam->is_done;
}

void exam_pack(const struct exam *exam, struct buf *out)
{
    command_pack_ready(exam->command, &exam->findings, out);
}
