#include "job/agent/discovery.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "env/ucx_conf.h"
#include "host/devices.h"
#include "host/hardware_scan.h"
#include "host/host.h"
#include "host/topology.h"
#include "host/ucx_probe.h"
#include "job/agent/discovery_gpus.h"
#include "job/proto/protocol.h"

struct discovery {
    struct event_base *loop;
    struct mesh *mesh;
    const struct slot *slot;
    bool has_request;
    struct discovery_request request; /* points to the next two members */
    struct island_dirs island_dirs;
    struct settings settings;
    struct strv env; /* the ranks' environment, without what we add */
    hwloc_topology_t topology;
    struct discovery_reply reply;
    struct ucx_probe *probe;
    struct net_probe_server *probe_server;
    struct net_probe_client *probe_client;
};

/* Predict the environment that the ranks will inherit.  Leave out an
 * OMP_NUM_THREADS that HTCondor set, since it is not the user's choice. */
static void discovery_predict_env(struct discovery *discovery)
{
    const struct strv *exports = &discovery->settings.exports;

    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "OMP_NUM_THREADS=") ||
            !slot_is_thread_default(discovery->slot, "OMP_NUM_THREADS",
                                    getenv("OMP_NUM_THREADS")))
            strv_append(&discovery->env, *each);
    }
    for (size_t i = 0; i < exports->count; i++)
        strv_putenv(&discovery->env, exports->items[i]);
}

int discovery_read(struct discovery *discovery, struct reader *request)
{
    if (discovery->has_request)
        return -1;
    discovery->has_request = true;
    if (reader_bool(request)) {
        discovery->island_dirs = island_dirs_unpack(request);
        discovery->request.island_dirs = &discovery->island_dirs;
    }
    discovery->request.wants_hardware = reader_bool(request);
    discovery->request.wants_addresses = reader_bool(request);
    discovery->request.wants_probe_server = reader_bool(request);
    discovery->request.wants_ucx = reader_bool(request);
    discovery->request.settings = &discovery->settings;
    settings_unpack(&discovery->settings, request);
    discovery_predict_env(discovery);
    return reader_finished(request) ? 0 : -1;
}

struct discovery *discovery_create(struct event_base *loop, struct mesh *mesh,
                                   const struct slot *slot)
{
    struct discovery *discovery = xcalloc(1, sizeof(*discovery));

    discovery->loop = loop;
    discovery->mesh = mesh;
    discovery->slot = slot;
    return discovery;
}

void discovery_close(struct discovery *discovery)
{
    ucx_probe_destroy(discovery->probe);
    net_probe_client_destroy(discovery->probe_client);
    net_probe_server_destroy(discovery->probe_server);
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
    island_dirs_release(&discovery->island_dirs);
    settings_release(&discovery->settings);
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
    bool with_gpus = slot->gpus_origin == GPUS_UNSTATED || slot->gpus.count > 0;

    if (!discovery->topology)
        discovery->topology = slot->topology.length > 0
                                  ? topology_parse(&slot->topology, error)
                                  : topology_load(with_gpus, error);
    return discovery->topology ? 0 : -1;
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
    return &discovery->island_dirs;
}

static void discovery_find_user_env(const struct discovery *discovery,
                                    struct strv *user_env)
{
    struct strv files = {0};

    if (discovery->slot->topology.length == 0)
        ucx_conf_read(
            &discovery->env,
            discovery->settings.directory ? discovery->settings.directory : ".",
            &files);
    resources_select_user_env(user_env, &files);
    resources_select_user_env(user_env, &discovery->env);
    strv_release(&files);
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
    const struct settings *settings = &discovery->settings;
    const struct address_filter filter =
        slot_address_filter(slot, settings->network);
    struct discovery_reply *reply = &discovery->reply;

    reply->resources.cpu_ownership =
        slot->cpus_are_granted ? CPU_OWNERSHIP_GRANTED : CPU_OWNERSHIP_NONE;
    reply->resources.offered_cpus = slot->offered_cpus;
    reply->resources.mask = host_affinity();
    reply->device_classes = device_classes_detect() |
                            (reply->resources.gpus.count > 0 ? HAS_GPU : 0);
    reply->rdma = rdma_inspect();
    reply->addresses = addresses_list(&filter);
    if (settings->network && reply->addresses.count == 0) {
        error_set(error,
                  "--network %.200s names no interface that is up and has an "
                  "address there",
                  settings->network);
        return error_set_hint(error, "'ip address' lists them");
    }
    addresses_list_interfaces(&reply->addresses, &reply->resources.interfaces);
    if (!discovery->request.wants_addresses)
        reply->addresses.count = 0;
    if (discovery->request.wants_probe_server)
        discovery->probe_server = net_probe_server_create(
            discovery->loop,
            settings->low_port ? settings->low_port : slot->low_port,
            settings->low_port ? settings->high_port : slot->high_port);
    reply->probe_target = net_probe_target_of(discovery->probe_server);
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
    return 0;
}

static void discovery_send(const struct discovery *discovery)
{
    struct message *message =
        message_create(CHANNEL_JOB, JOB_RESOURCES, LANE_BULK);

    discovery_reply_pack(&discovery->reply, discovery->request.wants_hardware,
                         &message->body);
    mesh_send(discovery->mesh, 0, message);
}

static void ucx_probed_cb(const struct ucx_result *result, void *arg)
{
    struct discovery *discovery = arg;

    if (!result->is_finished)
        return;
    if (!result->is_absent && !ucx_result_has_rdma(result))
        discovery->reply.rdma.state = RDMA_NO_UCX_TRANSPORT;
    discovery_send(discovery);
}

int discovery_run(struct discovery *discovery, struct error *error)
{
    struct discovery_reply *reply = &discovery->reply;

    discovery_find_user_env(discovery, &reply->resources.user_env);
    if (discovery_find_gpus(discovery, error) < 0)
        return -1;
    if (discovery->slot->topology.length > 0)
        discovery_assume_resources(discovery);
    else if (discovery_find_resources(discovery, error) < 0)
        return -1;
    if (discovery->request.island_dirs)
        reply->shm_access = island_dirs_probe(&discovery->island_dirs);
    /* Under a low memlock limit the probe would fail, for a known reason. */
    if (discovery->request.wants_ucx && rdma_is_for_ucx(&reply->rdma) &&
        !rdma_lacks_memlock(&reply->rdma))
        discovery->probe =
            ucx_probe_create(discovery->loop, discovery->env.items, NULL, false,
                             ucx_probed_cb, discovery);
    else
        discovery_send(discovery);
    return 0;
}

static void net_tested_cb(unsigned reached, void *arg)
{
    const struct discovery *discovery = arg;

    protocol_send_int(discovery->mesh, 0, JOB_NET_RESULT, (int)reached);
}

int discovery_test_network(struct discovery *discovery, struct reader *request)
{
    struct net_probe_target probe_target = net_probe_target_unpack(request);
    struct strv addresses = {0};

    strv_unpack(&addresses, request, INET6_ADDRSTRLEN);
    bool is_valid = reader_finished(request) && !discovery->probe_client;
    if (is_valid)
        discovery->probe_client =
            net_probe_client_create(discovery->loop, &probe_target, &addresses,
                                    net_tested_cb, discovery);
    strv_release(&addresses);
    return is_valid ? 0 : -1;
}
