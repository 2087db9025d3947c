#include "job/agent/check.h"

#include <stdlib.h>

#include "base/job_limits.h"
#include "host/ucx_probe.h"
#include "job/agent/app_exec.h"
#include "job/agent/check_host.h"

#define UCX_HINT                                                               \
    "see the findings above, and 'ucx_info -d' in a slot; or use --fabric tcp"

struct checker {
    struct agent_context context;
    const struct world_spec *spec;
    bool is_closed;
    const char *host;
    struct findings findings;
    struct app_exec *exec; /* the first rank's; NULL if none, or on error */
    struct ucx_probe *probe;
    const struct ucx_result *result; /* NULL until the probe first reports */
    /* The previous slot's UCX worker address: NULL until it arrives, and empty
     * if that slot has no worker. */
    char *peer;
    bool has_sent_address;
    bool has_started_connect;
    bool is_done;
};

/* Return the next slot in the ring of the slots that have ranks. */
static int checker_next_slot(const struct checker *checker)
{
    const struct plan *plan = checker->spec->plan;
    int slot = checker->context.slot->index;

    do
        slot = (slot + 1) % plan->slot_count;
    while (plan->slots[slot].rank_count == 0);
    return slot;
}

static bool checker_needs_ucx(const struct checker *checker)
{
    const struct net_config *net_config = &checker->spec->net_config;
    const struct app_exec *exec = checker->exec;

    return net_config->fabric == FABRIC_UCX ||
           (exec && exec->linkage.ucx_library && !exec->linkage.is_open_mpi) ||
           (exec && rdma_transport_is_for_ucx(net_config->transport) &&
            exec->rdma_use >= RDMA_USE_BETWEEN_NODES);
}

static void checker_add_ucx_finding(struct checker *checker)
{
    const struct ucx_result *result = checker->result;
    struct finding_key key = {checker->host, CHECK_UCX, SEVERITY_OK, NULL};
    struct strv transports = result->transports;

    strv_sort(&transports);
    char *list = strv_join(&transports);
    if (result->is_absent) {
        findings_add(&checker->findings, key,
                     "no UCX library was found to test; the MPI library may "
                     "include its own");
    } else if (result->failure) {
        key.severity =
            checker_needs_ucx(checker) ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = UCX_HINT;
        findings_add(&checker->findings, key, "UCX %s failed in %s",
                     result->version ? result->version : "(unknown version)",
                     result->failure);
    } else {
        findings_add(&checker->findings, key,
                     "UCX %s opens %s, registers memory and %s",
                     result->version, list[0] ? list : "no network",
                     result->is_connected ? "connects to a peer worker"
                                          : "has no peer worker to connect to");
    }
    free(list);
}

static void checker_advance(struct checker *checker)
{
    const struct ucx_result *result = checker->result;

    if (checker->is_done || !result ||
        !(result->address || result->is_finished))
        return;
    if (!checker->has_sent_address) {
        struct message *message = message_create(CHANNEL_CHECK, 0, LANE_BULK);

        buf_pack_string(&message->body, result->address ? result->address : "");
        mesh_send(checker->context.mesh, checker_next_slot(checker), message);
        checker->has_sent_address = true;
    }
    if (checker->peer && checker->peer[0] && !checker->has_started_connect) {
        ucx_probe_connect(checker->probe, checker->peer);
        checker->has_started_connect = true;
    }
    if (result->is_finished || result->is_connected ||
        (checker->peer && !checker->peer[0])) {
        checker_add_ucx_finding(checker);
        checker->is_done = true;
        checker->context.progressed(checker->context.arg);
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

static void checker_add_program_finding(struct checker *checker,
                                        const struct app_exec *exec,
                                        const struct error *error)
{
    struct finding_key key = {checker->host, CHECK_PROGRAM, SEVERITY_FAILURE,
                              NULL};

    if (!exec) {
        findings_add_error(&checker->findings, key, error);
    } else if (exec->linkage.missing.count > 0) {
        char *list = strv_join(&exec->linkage.missing);

        /* A wrapper script or a container may yet provide the libraries of a
         * program that it runs. */
        key.severity =
            exec->linkage.cannot_load ? SEVERITY_FAILURE : SEVERITY_WARNING;
        key.hint = "install them or transfer them with the job, and name their "
                   "directory with -x LD_LIBRARY_PATH=DIR";
        findings_add(&checker->findings, key, "these libraries are missing: %s",
                     list);
        free(list);
    } else if (exec->path) {
        key.severity = SEVERITY_OK;
        findings_add(&checker->findings, key, "found %s and its libraries",
                     exec->argv[0]);
    }
}

/* Check each of SLOT's programs, and keep the first rank's for the UCX
 * probe. */
static void checker_find_programs(struct checker *checker,
                                  const struct plan_slot *slot)
{
    const struct agent_context *context = &checker->context;
    const struct plan_rank *ranks = checker->spec->plan->ranks;
    struct app_exec_config config = {
        .slot = context->slot,
        .spec = checker->spec,
        .hostfile = context->session_dir->hostfile,
        .shared_memory = context->session_dir->shared_memory,
        .rdma = discovery_rdma(context->discovery)};
    struct error error;

    for (int i = 0; i < slot->rank_count; i++) {
        int app = ranks[slot->ranks[i]].app;

        if (i > 0 && app == ranks[slot->ranks[i - 1]].app)
            continue;
        config.app = world_spec_app(checker->spec, app);
        struct app_exec *exec =
            world_spec_check_apps(checker->spec, &error) == 0
                ? app_exec_create(&config, &error)
                : NULL;
        checker_add_program_finding(checker, exec, &error);
        if (i == 0)
            checker->exec = exec;
        else
            app_exec_destroy(exec);
    }
}

/* Start the UCX probe with the environment that RANK would get. */
static void checker_start_probe(struct checker *checker, int rank)
{
    struct strv env = {0};

    if (checker->exec)
        environment_for_rank(checker->exec->environment, rank,
                             checker->spec->bindings[rank], -1, &env);
    else
        strv_extend(&env, environ);
    checker->probe = ucx_probe_create(
        checker->context.loop, env.items,
        checker->exec ? checker->exec->linkage.ucx_library : NULL, true,
        probed_cb, checker);
    strv_release(&env);
}

static const struct plan_slot *checker_slot(const struct checker *checker)
{
    return &checker->spec->plan->slots[checker->context.slot->index];
}

/* This runs on the worker's thread, since it runs the loader and NVML. */
static void inspect_cb(void *arg)
{
    struct checker *checker = arg;

    checker_find_programs(checker, checker_slot(checker));
    if (checker->exec)
        findings_merge(&checker->findings, &checker->exec->findings);
    check_host(&checker->context, checker->spec->plan, &checker->findings);
}

static void inspected_cb(void *arg)
{
    struct checker *checker = arg;

    if (!checker->is_closed)
        checker_start_probe(checker, checker_slot(checker)->ranks[0]);
}

struct checker *checker_create(const struct agent_context *context,
                               const struct world_spec *spec)
{
    struct checker *checker = xcalloc(1, sizeof(*checker));

    checker->context = *context;
    checker->spec = spec;
    checker->host = context->slot->host;
    checker->is_done = checker_slot(checker)->rank_count == 0;
    if (checker->is_done)
        return checker;
    mesh_subscribe(context->mesh, CHANNEL_CHECK, receive_cb, checker);
    worker_submit(context->worker, inspect_cb, inspected_cb, checker);
    return checker;
}

void checker_close(struct checker *checker)
{
    mesh_subscribe(checker->context.mesh, CHANNEL_CHECK, NULL, NULL);
    ucx_probe_destroy(checker->probe);
    checker->probe = NULL;
    checker->is_closed = true;
}

void checker_destroy(struct checker *checker)
{
    if (!checker)
        return;
    checker_close(checker);
    app_exec_destroy(checker->exec);
    findings_release(&checker->findings);
    free(checker->peer);
    free(checker);
}

bool checker_is_done(const struct checker *checker)
{
    return checker->is_done;
}

void checker_describe(const struct checker *checker, struct ready_msg *ready)
{
    ready->rdma_use = checker->exec ? checker->exec->rdma_use : RDMA_USE_NONE;
    ready->findings = checker->findings;
}
