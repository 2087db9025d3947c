#include "job/agent/discovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "env/conf_files.h"
#include "host/devices.h"
#include "host/hardware_scan.h"
#include "host/host.h"
#include "host/topology.h"
#include "host/ucx_probe.h"
#include "job/agent/discovery_gpus.h"
#include "job/proto/protocol.h"
#include "pmix/server.h"

struct discovery {
    struct event_base *loop;
    struct mesh *mesh;
    const struct slot *slot;
    const struct session_dir *session_dir;
    bool has_request;
    int open_count; /* of the inspection and the network test */
    bool is_closed;
    struct discovery_request request;
    struct worker *worker;
    struct error error; /* from the worker; its status is 0 on success */
    struct strv env;    /* the ranks' environment, without what we add */
    hwloc_topology_t topology;
    struct addresses addresses;
    struct discovery_reply reply;
    struct ucx_probe *probe;
    struct net_probe_server *probe_server;
    struct net_probe_client *probe_client;
};

/* Predict the environment that the ranks will inherit.  Leave out an
 * OMP_NUM_THREADS that HTCondor set, since it is not the user's choice. */
static void discovery_predict_env(struct discovery *discovery)
{
    const struct strv *exports = &discovery->request.exports;

    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "OMP_NUM_THREADS=") ||
            !slot_is_thread_default(discovery->slot, "OMP_NUM_THREADS",
                                    getenv("OMP_NUM_THREADS")))
            strv_append(&discovery->env, *each);
    }
    for (size_t i = 0; i < exports->count; i++)
        strv_putenv(&discovery->env, exports->items[i]);
}

void discovery_close(struct discovery *discovery)
{
    ucx_probe_destroy(discovery->probe);
    net_probe_client_destroy(discovery->probe_client);
    net_probe_server_destroy(discovery->probe_server);
    discovery->is_closed = true;
    discovery->probe = NULL;
    discovery->probe_client = NULL;
    discovery->probe_server = NULL;
}

void discovery_destroy(struct discovery *discovery)
{
    if (!discovery)
        return;
    discovery_close(discovery);
    if (discovery->topology)
        hwloc_topology_destroy(discovery->topology);
    discovery_reply_release(&discovery->reply);
    discovery_request_release(&discovery->request);
    strv_release(&discovery->env);
    free(discovery);
}

const struct rdma *discovery_rdma(const struct discovery *discovery)
{
    return &discovery->reply.rdma;
}

const struct gpus *discovery_gpus(const struct discovery *discovery)
{
    return &discovery->reply.resources.gpus;
}

static int discovery_load_topology(struct discovery *discovery,
                                   struct error *error)
{
    const struct slot *slot = discovery->slot;

    if (!discovery->topology)
        discovery->topology =
            slot->topology.length > 0
                ? topology_parse(&slot->topology, error)
                : topology_load(slot_may_have_gpus(slot), error);
    return discovery->topology ? 0 : -1;
}

/* A failure is reported when the topology is needed. */
static void preload_topology_cb(void *discovery)
{
    struct error ignored;

    discovery_load_topology(discovery, &ignored);
}

/* A slot has time to load the topology while the slots join.  Slot 0 is sure to
 * need it.  Another needs it only as the first slot of its host or island,
 * which is likely if few like it fit on the host. */
static bool slot_should_preload(const struct slot *slot)
{
    enum { SLOTS_ON_HOST_MAX = 4 };

    return slot->index == 0 ||
           (!slot->is_simulated &&
            slot->cpus * SLOTS_ON_HOST_MAX >= slot->host_cpus);
}

struct discovery *discovery_create(struct event_base *loop, struct mesh *mesh,
                                   struct worker *worker,
                                   const struct slot *slot,
                                   const struct session_dir *session_dir)
{
    struct discovery *discovery = xcalloc(1, sizeof(*discovery));

    discovery->loop = loop;
    discovery->mesh = mesh;
    discovery->worker = worker;
    discovery->slot = slot;
    discovery->session_dir = session_dir;
    if (slot_should_preload(slot))
        worker_submit(worker, preload_topology_cb, NULL, discovery);
    return discovery;
}

hwloc_topology_t discovery_take_topology(struct discovery *discovery,
                                         struct error *error)
{
    hwloc_topology_t topology = discovery_load_topology(discovery, error) == 0
                                    ? discovery->topology
                                    : NULL;

    discovery->topology = NULL;
    return topology;
}

const struct island_dirs *
discovery_island_dirs(const struct discovery *discovery)
{
    return &discovery->request.island_dirs;
}

static void discovery_find_user_env(const struct discovery *discovery,
                                    struct strv *user_env)
{
    const char *directory = discovery->request.directory;
    const struct conf_search search = {
        .env = &discovery->env, .directory = directory ? directory : "."};
    struct conf files = {0};

    if (discovery->slot->topology.length == 0)
        files = conf_read(CONF_UCX, &search);
    resources_select_user_env(user_env, &files.values);
    resources_select_user_env(user_env, &discovery->env);
    conf_release(&files);
}

/* With --topology the plan is for another machine, so assume that the slot has
 * all of it. */
static void discovery_assume_resources(struct discovery *discovery)
{
    struct resources *resources = &discovery->reply.resources;

    resources->cpu_ownership = CPU_OWNERSHIP_ASSUMED;
    resources->mask =
        bitset_copy(hwloc_topology_get_topology_cpuset(discovery->topology));
    hardware_scan_interfaces(discovery->topology, &resources->interfaces);
}

static int discovery_find_resources(struct discovery *discovery,
                                    struct error *error)
{
    const struct slot *slot = discovery->slot;
    const struct job_options *options = &discovery->request.options;
    struct discovery_reply *reply = &discovery->reply;

    reply->resources.cpu_ownership =
        slot->cpus_are_granted ? CPU_OWNERSHIP_GRANTED : CPU_OWNERSHIP_NONE;
    reply->resources.offered_cpus = slot->offered_cpus;
    reply->resources.mask = host_affinity();
    reply->device_classes = device_classes_detect() |
                            (reply->resources.gpus.count > 0 ? HAS_GPU : 0);
    reply->rdma = rdma_inspect();
    if (options->network && discovery->addresses.count == 0) {
        error_set(error,
                  "--network %.200s names no interface that is up and has an "
                  "address there",
                  options->network);
        return error_set_hint(error, "'ip address' lists them");
    }
    addresses_list_interfaces(&discovery->addresses,
                              &reply->resources.interfaces);
    return 0;
}

static int discovery_find_gpus(struct discovery *discovery, struct error *error)
{
    struct discovery_reply *reply = &discovery->reply;

    if (discovery_list_gpus(discovery->slot, &reply->resources, error) < 0)
        return -1;
    if (discovery->request.wants_hardware ||
        discovery_needs_hardware(discovery->slot, &reply->resources)) {
        if (discovery_load_topology(discovery, error) < 0)
            return -1;
        reply->hardware = hardware_scan(discovery->topology);
    }
    discovery_resolve_gpus(discovery->slot, &reply->resources, reply->hardware);
    if (!discovery->request.wants_hardware) {
        hardware_destroy(reply->hardware);
        reply->hardware = NULL;
    }
    return 0;
}

/* End the inspection or the network test, and reply if it was the last. */
static void discovery_end_part(struct discovery *discovery)
{
    if (--discovery->open_count > 0)
        return;
    if (discovery->reply.hardware)
        hardware_update_nics(discovery->reply.hardware, &discovery->reply.rdma);
    mesh_reply(discovery->mesh, 0, protocol_pack_resources(&discovery->reply));
}

static void ucx_probed_cb(const struct ucx_result *result, void *arg)
{
    struct discovery *discovery = arg;

    if (!result->is_finished)
        return;
    ucx_result_apply(result, &discovery->reply.rdma);
    discovery_end_part(discovery);
}

/* This runs on the worker's thread, since hwloc and NVML can take seconds. */
static void inspect_host_cb(void *arg)
{
    struct discovery *discovery = arg;
    struct discovery_reply *reply = &discovery->reply;

    discovery_predict_env(discovery);
    discovery_find_user_env(discovery, &reply->resources.user_env);
    if (discovery_find_gpus(discovery, &discovery->error) < 0)
        return;
    if (discovery->slot->topology.length > 0)
        discovery_assume_resources(discovery);
    else if (discovery_find_resources(discovery, &discovery->error) < 0)
        return;
    if (discovery->request.island_dirs.pid)
        reply->shm_access = island_dirs_probe(&discovery->request.island_dirs);
}

/* This runs on the worker's thread, so that the loop answers the network test
 * however long OpenPMIx takes to load.  A world's preparation uses the worker
 * too, and so waits for this. */
static void preload_server_cb(void *arg)
{
    const struct discovery *discovery = arg;
    char *name = plan_name_lone_island(discovery->slot->host);
    const struct server_init_info init = {
        .slot = discovery->slot->index,
        .node_name = name,
        .directory = discovery->session_dir->directory};

    server_preload(&init, discovery->topology);
    free(name);
}

static void host_inspected_cb(void *arg)
{
    struct discovery *discovery = arg;
    const struct rdma *rdma = &discovery->reply.rdma;

    if (discovery->is_closed)
        return;
    if (discovery->error.status) {
        const struct fault fault =
            fault_of_slot(discovery->slot, &discovery->error);

        mesh_send(discovery->mesh, 0, protocol_pack_fault(&fault));
        return;
    }
    if (discovery->request.wants_pmix_server && discovery->topology &&
        discovery->session_dir->is_made)
        worker_submit(discovery->worker, preload_server_cb, NULL, discovery);
    /* Under a low memlock limit the probe would fail, for a known reason. */
    if (discovery->request.wants_ucx && rdma_is_for_ucx(rdma) &&
        !rdma_lacks_memlock(rdma))
        discovery->probe =
            ucx_probe_create(discovery->loop, discovery->env.items, NULL, false,
                             ucx_probed_cb, discovery);
    else
        discovery_end_part(discovery);
}

static void discovery_open_probe_server(struct discovery *discovery)
{
    const struct job_options *options = &discovery->request.options;
    const struct slot *slot = discovery->slot;

    discovery->probe_server = net_probe_server_create(
        discovery->loop, options->low_port ? options->low_port : slot->low_port,
        options->low_port ? options->high_port : slot->high_port);
}

static void discovery_send_addresses(struct discovery *discovery)
{
    struct addresses_msg msg = {0};

    if (discovery->request.wants_addresses)
        msg.addresses = discovery->addresses;
    if (discovery->request.wants_probe_server)
        discovery_open_probe_server(discovery);
    msg.probe_target = net_probe_target_of(discovery->probe_server);
    mesh_reply(discovery->mesh, 0, protocol_pack_addresses(&msg));
}

int discovery_start(struct discovery *discovery, const struct message *message)
{
    if (discovery->has_request)
        return -1;
    discovery->has_request = true;
    if (protocol_unpack_discover(message, &discovery->request) < 0)
        return -1;
    const struct address_filter filter = slot_address_filter(
        discovery->slot, discovery->request.options.network);
    if (discovery->slot->topology.length == 0)
        discovery->addresses = addresses_list(&filter);
    if (discovery->request.has_net_test)
        discovery_send_addresses(discovery);
    discovery->open_count = 1 + discovery->request.has_net_test;
    worker_submit(discovery->worker, inspect_host_cb, host_inspected_cb,
                  discovery);
    return 0;
}

static void net_tested_cb(unsigned reached, void *arg)
{
    struct discovery *discovery = arg;

    discovery->reply.reached = (int)reached;
    discovery_end_part(discovery);
}

int discovery_test_network(struct discovery *discovery,
                           const struct message *message)
{
    struct net_test_msg test = {0};
    int rc = discovery->probe_client || !discovery->request.has_net_test
                 ? -1
                 : protocol_unpack_net_test(message, &test);

    if (rc == 0)
        discovery->probe_client =
            net_probe_client_create(discovery->loop, &test.target,
                                    &test.addresses, net_tested_cb, discovery);
    strv_release(&test.addresses);
    return rc;
}
