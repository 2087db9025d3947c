#include "job/agent/check.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "host/ucx_probe.h"
#include "job/agent/app_exec.h"
#include "job/agent/check_host.h"

#define UCX_HINT                                                               \
    "see the findings above, and 'ucx_info -d' in a slot; or use --fabric tcp"

struct checker {
    struct agent_context config;
    const char *host;
    struct findings findings;
    struct app_exec *exec; /* NULL if it has no rank, or no program */
    struct ucx_probe *probe;
    const struct ucx_result *result; /* the probe's, once it has any */
    char *peer; /* its worker's address, once it has come; empty for none */
    bool has_told;
    bool has_called;
    bool is_done;
};

/* The next slot round the ring of those that have ranks. */
static int checker_successor(const struct checker *checker)
{
    const struct plan *plan = checker->config.spec->plan;
    int slot = checker->config.slot->index;

    do
        slot = (slot + 1) % plan->slot_count;
    while (plan->slots[slot].rank_count == 0);
    return slot;
}

static bool checker_needs_ucx(const struct checker *checker)
{
    const struct net_config *net_config = &checker->config.spec->net_config;
    const struct app_exec *exec = checker->exec;

    return net_config->fabric == FABRIC_UCX ||
           (exec && exec->linkage.ucx_library && !exec->linkage.is_open_mpi) ||
           (exec && net_config->has_rdma &&
            exec->rdma_use >= RDMA_USE_BETWEEN_NODES);
}

static void checker_judge_ucx(struct checker *checker)
{
    const struct ucx_result *result = checker->result;
    struct finding_key key = {checker->host, CHECK_UCX, SEVERITY_OK, NULL};
    struct strv transports = result->transports;

    strv_sort(&transports);
    char *list = strv_join(&transports);
    if (result->is_absent) {
        findings_add(&checker->findings, key,
                     "none was found to ask; an MPI may bring its own");
    } else if (result->failure) {
        key.severity =
            checker_needs_ucx(checker) ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = UCX_HINT;
        findings_add(&checker->findings, key, "UCX %s failed in %s",
                     result->version ? result->version : "itself",
                     result->failure);
    } else {
        findings_add(&checker->findings, key,
                     "UCX %s opens %s, registers memory and %s",
                     result->version, list[0] ? list : "no network",
                     result->is_connected ? "reaches the next worker"
                                          : "has no worker to call");
    }
    free(list);
}

static void checker_advance(struct checker *checker)
{
    const struct ucx_result *result = checker->result;

    if (checker->is_done || !result ||
        !(result->address || result->is_finished))
        return;
    if (!checker->has_told) {
        struct message *message = message_create(CHANNEL_CHECK, 0, LANE_BULK);

        buf_pack_string(&message->body, result->address ? result->address : "");
        mesh_send(checker->config.mesh, checker_successor(checker), message);
        checker->has_told = true;
    }
    if (checker->peer && checker->peer[0] && !checker->has_called) {
        ucx_probe_connect(checker->probe, checker->peer);
        checker->has_called = true;
    }
    if (result->is_finished || result->is_connected ||
        (checker->peer && !checker->peer[0])) {
        checker_judge_ucx(checker);
        checker->is_done = true;
        checker->config.progressed(checker->config.arg);
    }
}

static void probed_cb(const struct ucx_result *result, void *arg)
{
    struct checker *checker = arg;

    checker->result = result;
    checker_advance(checker);
}

static int receive_cb(struct message *message, void *arg)
{
    struct checker *checker = arg;
    struct reader reader = message_reader(message);
    const char *address = reader_string(&reader, MESSAGE_TEXT_MAX);

    if (!reader_finished(&reader) || checker->peer)
        return -1;
    checker->peer = xstrdup(address);
    checker_advance(checker);
    return 0;
}

static void checker_judge_program(struct checker *checker,
                                  const struct app_exec *exec,
                                  const struct error *error)
{
    struct finding_key key = {checker->host, CHECK_PROGRAM, SEVERITY_FAILURE,
                              NULL};

    if (!exec) {
        findings_add_error(&checker->findings, key, error);
    } else if (exec->linkage.missing.count > 0) {
        char *list = strv_join(&exec->linkage.missing);

        /* A wrapper or a container may yet provide another program's. */
        key.severity =
            exec->linkage.cannot_load ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = "install them or transfer them with the job, and name their "
                   "directory with -x LD_LIBRARY_PATH=DIR";
        findings_add(&checker->findings, key, "these libraries are missing: %s",
                     list);
        free(list);
    } else if (exec->path) {
        key.severity = SEVERITY_OK;
        findings_add(&checker->findings, key, "%s is there, with its libraries",
                     exec->argv[0]);
    }
}

/* It keeps that of the slot's first rank. */
static void checker_find_programs(struct checker *checker,
                                  const struct plan_slot *slot)
{
    const struct agent_context *context = &checker->config;
    const struct plan_rank *ranks = context->spec->plan->ranks;
    struct app_exec_config config = {
        .slot = context->slot,
        .spec = context->spec,
        .hostfile = context->session_dir->hostfile,
        .shared_memory = context->session_dir->shared_memory,
        .rdma = discovery_rdma(context->discovery)};
    struct error error;

    for (int i = 0; i < slot->rank_count; i++) {
        int app = ranks[slot->ranks[i]].app;

        if (i > 0 && app == ranks[slot->ranks[i - 1]].app)
            continue;
        config.app = world_spec_app(context->spec, app);
        struct app_exec *exec =
            world_spec_check_apps(context->spec, &error) == 0
                ? app_exec_create(&config, &error)
                : NULL;
        checker_judge_program(checker, exec, &error);
        if (i == 0)
            checker->exec = exec;
        else
            app_exec_destroy(exec);
    }
}

/* With what its first rank would get. */
static void checker_start_probe(struct checker *checker, int rank)
{
    struct strv env = {0};

    if (checker->exec)
        environment_for_rank(checker->exec->environment, rank,
                             checker->config.spec->bindings[rank], -1, &env);
    else
        strv_extend(&env, environ);
    checker->probe = ucx_probe_create(
        checker->config.loop, env.items,
        checker->exec ? checker->exec->linkage.ucx_library : NULL, true,
        probed_cb, checker);
    strv_release(&env);
}

struct checker *checker_create(const struct agent_context *config)
{
    const struct plan_slot *slot =
        &config->spec->plan->slots[config->slot->index];
    struct checker *checker = xcalloc(1, sizeof(*checker));

    checker->config = *config;
    checker->host = config->slot->host;
    checker->is_done = slot->rank_count == 0;
    if (checker->is_done)
        return checker;
    checker_find_programs(checker, slot);
    check_host(config, &checker->findings);
    mesh_subscribe(config->mesh, CHANNEL_CHECK, receive_cb, checker);
    checker_start_probe(checker, slot->ranks[0]);
    return checker;
}

void checker_destroy(struct checker *checker)
{
    if (!checker)
        return;
    mesh_subscribe(checker->config.mesh, CHANNEL_CHECK, NULL, NULL);
    ucx_probe_destroy(checker->probe);
    app_exec_destroy(checker->exec);
    findings_release(&checker->findings);
    free(checker->peer);
    free(checker);
}

bool checker_is_done(const struct checker *checker)
{
    return checker->is_done;
}

void checker_pack(const struct checker *checker, struct buf *out)
{
    app_exec_pack_ready(checker->exec, &checker->findings, out);
}
