#include "job/leader/planner.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "env/environment.h"
#include "host/tcp_port.h"
#include "job/leader/net_select.h"
#include "job/proto/discovery_msg.h"
#include "job/proto/protocol.h"
#include "job/proto/world_spec.h"
#include "plan/fabric.h"

/* The arrays are indexed by slot. */
struct planner {
    struct mesh *mesh;
    const struct slot *slot;
    const struct settings *settings;
    int master_fd; /* reserves the TCP port for --torch */
    int count;
    struct ns_ids *namespaces;
    struct island_dirs *island_dirs;
    struct inventory *inventories; /* their strings are borrowed */
    struct locality *locality;
    struct discovery_reply *replies;
    const struct rdma **rdma; /* pointers into replies */
    struct net_select *net_select;
    struct placement_slot *placement_slots;
    struct plan *plan;
    struct placement *placement;
    enum rdma_use rdma_use; /* the greatest of any slot */
    struct findings findings;
};

struct planner *planner_create(struct mesh *mesh, const struct slot *slot,
                               const struct settings *settings)
{
    struct planner *planner = xcalloc(1, sizeof(*planner));
    size_t count = (size_t)mesh_slot_count(mesh);

    *planner = (struct planner){
        .mesh = mesh,
        .slot = slot,
        .master_fd = -1,
        .settings = settings,
        .count = (int)count,
        .namespaces = xcalloc(count, sizeof(struct ns_ids)),
        .island_dirs = xcalloc(count, sizeof(struct island_dirs)),
        .inventories = xcalloc(count, sizeof(struct inventory)),
        .replies = xcalloc(count, sizeof(struct discovery_reply)),
        .rdma = xcalloc(count, sizeof(struct rdma *)),
        .placement_slots = xcalloc(count, sizeof(struct placement_slot)),
    };
    return planner;
}

void planner_destroy(struct planner *planner)
{
    if (!planner)
        return;
    file_close(&planner->master_fd);
    findings_release(&planner->findings);
    net_select_destroy(planner->net_select);
    placement_destroy(planner->placement);
    plan_destroy(planner->plan);
    for (int i = 0; i < planner->count; i++) {
        island_dirs_release(&planner->island_dirs[i]);
        discovery_reply_release(&planner->replies[i]);
    }
    free(planner->placement_slots);
    free(planner->rdma);
    free(planner->replies);
    free(planner->locality);
    free(planner->inventories);
    free(planner->island_dirs);
    free(planner->namespaces);
    free(planner);
}

void planner_add_join(struct planner *planner, int slot, struct reader *reader)
{
    planner->namespaces[slot] = ns_ids_unpack(reader);
    planner->namespaces[slot].has_user_shm_dir |=
        environment_sets_shm_dir(planner->settings->exports.items);
    island_dirs_release(&planner->island_dirs[slot]);
    planner->island_dirs[slot] = island_dirs_unpack(reader);
}

void planner_request_discovery(struct planner *planner,
                               const struct inventory *inventories)
{
    const struct settings *settings = planner->settings;
    bool has_several_networks = false;
    bool has_several_servers = false;

    planner->locality =
        locality_create(inventories, planner->namespaces, planner->count);
    for (int i = 0; i < planner->count; i++) {
        planner->inventories[i] = inventories[i];
        planner->inventories[i].server =
            settings->separate_slots ? i : planner->locality[i].server;
        has_several_networks |= planner->locality[i].network != 0;
        has_several_servers |= planner->inventories[i].server != 0;
    }
    for (int i = 0; i < planner->count; i++) {
        const struct locality *locality = &planner->locality[i];
        int server = planner->inventories[i].server;
        const struct discovery_request request = {
            .island_dirs = server == i ? NULL : &planner->island_dirs[server],
            .wants_hardware = locality->host == i,
            .wants_addresses = locality->network == i,
            .wants_probe_server =
                locality->network == i && has_several_networks,
            .wants_ucx = locality->server == i && has_several_servers &&
                         settings->fabric <= FABRIC_UCX,
            .settings = settings,
        };
        struct message *message =
            message_create(CHANNEL_JOB, JOB_DISCOVER, LANE_BULK);

        discovery_request_pack(&request, &message->body);
        mesh_send(planner->mesh, i, message);
    }
}

int planner_add_resources(struct planner *planner, int slot,
                          struct reader *reader)
{
    struct discovery_reply *reply = &planner->replies[slot];

    if (!planner->locality || reply->resources.mask)
        return -1;
    discovery_reply_unpack(reply, planner->locality[slot].host == slot, reader);
    planner->rdma[slot] = &reply->rdma;
    planner->inventories[slot].gpus = reply->resources.gpus.count;
    planner->inventories[slot].shm_access = reply->shm_access;
    return reader_finished(reader) ? 0 : -1;
}

bool planner_test_network(struct planner *planner)
{
    planner->net_select =
        net_select_create(planner->mesh, planner->locality,
                          planner->inventories, planner->replies);
    return net_select_start_test(planner->net_select);
}

void planner_add_net_result(struct planner *planner, int slot,
                            struct reader *reader)
{
    if (planner->net_select)
        net_select_add(planner->net_select, slot, reader);
}

void planner_add_ready(struct planner *planner, int slot, struct reader *reader)
{
    enum rdma_use rdma_use =
        (enum rdma_use)reader_int(reader, RDMA_USE_NONE, RDMA_USE_ALWAYS);

    planner->rdma_use =
        rdma_use > planner->rdma_use ? rdma_use : planner->rdma_use;
    /* READY has two lists of findings: the program's, and those of --check. */
    for (int i = 0; i < 2 && planner->plan; i++)
        findings_unpack(&planner->findings, planner->inventories[slot].host,
                        reader);
}

static struct fabric_input planner_fabric_input(const struct planner *planner)
{
    return (struct fabric_input){planner->plan, planner->rdma,
                                 planner->settings->fabric,
                                 planner->settings->ignore_memlock};
}

/* Return SLOT's address for TCP, or NULL if the choice is best left to MPI. */
static const struct address *planner_address_of(const struct planner *planner,
                                                int slot)
{
    return net_select_spans_hosts(planner->net_select) ||
                   planner->settings->network
               ? net_select_address_of(planner->net_select, slot)
               : NULL;
}

static void planner_fill_placement_slots(struct planner *planner)
{
    for (int i = 0; i < planner->count; i++) {
        const struct address *address = planner_address_of(planner, i);
        struct resources *resources = &planner->replies[i].resources;
        int host = planner->locality[i].host;

        if (address) {
            strv_release(&resources->interfaces);
            strv_append(&resources->interfaces, address->interface);
        }
        planner->placement_slots[i] = (struct placement_slot){
            host, planner->replies[host].hardware, resources};
    }
}

/* Send each slot its network configuration, and in rank order the bindings of
 * the ranks that it starts or serves. */
static void planner_send_bindings(const struct planner *planner,
                                  struct net_config net_config)
{
    const struct plan *plan = planner->plan;
    enum ucx_shm_limit *ucx_shm_limits = locality_find_ucx_shm_limits(
        planner->locality, planner->namespaces, plan);
    struct message **messages =
        xcalloc((size_t)planner->count, sizeof(struct message *));

    for (int i = 0; i < planner->count; i++) {
        const struct address *address = planner_address_of(planner, i);

        net_config.ucx_shm_limit = ucx_shm_limits[i];
        net_config.network.count = address != NULL;
        if (address)
            net_config.network.items[0] = *address;
        messages[i] = message_create(CHANNEL_JOB, JOB_BINDINGS, LANE_BULK);
        net_config_pack(&net_config, &messages[i]->body);
    }
    free(ucx_shm_limits);
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct rank_binding *binding = planner->placement->bindings[rank];
        int server = plan_server_of(plan, rank);

        rank_binding_pack(binding, &messages[server]->body);
        if (plan->ranks[rank].slot != server)
            rank_binding_pack(binding, &messages[plan->ranks[rank].slot]->body);
    }
    for (int i = 0; i < planner->count; i++)
        mesh_send(planner->mesh, i, messages[i]);
    free(messages);
}

static int planner_choose_master(struct planner *planner,
                                 struct net_config *net_config,
                                 struct error *error)
{
    const struct settings *settings = planner->settings;
    const struct address *address = planner_address_of(planner, 0);
    bool has_pool_ports = !settings->low_port && address;

    if (!settings->torch)
        return 0;
    if (!address && net_select_spans_hosts(planner->net_select)) {
        error_set(error, "--torch finds no address of slot 0 that the other "
                         "hosts can connect to");
        return error_set_hint(error, "name a network with --network");
    }
    snprintf(net_config->master_address, sizeof(net_config->master_address),
             "%s", address ? address->text : "127.0.0.1");
    net_config->master_port = tcp_port_reserve(
        has_pool_ports ? planner->slot->low_port : settings->low_port,
        has_pool_ports ? planner->slot->high_port : settings->high_port,
        &planner->master_fd, error);
    return net_config->master_port < 0 ? -1 : 0;
}

const struct placement *planner_run(struct planner *planner,
                                    struct error *error)
{
    const struct settings *settings = planner->settings;

    planner->plan = plan_create(&settings->plan, planner->inventories,
                                planner->count, error);
    if (!planner->plan)
        return NULL;

    const struct fabric_input input = planner_fabric_input(planner);
    struct net_config net_config = fabric_choose(&input);
    struct placement_request request = settings->placement;
    if (planner_choose_master(planner, &net_config, error) < 0)
        return NULL;
    for (int i = 0; i < planner->count; i++)
        net_config.device_classes |= planner->replies[i].device_classes;
    request.skip_nic_binding |= net_config.disable_rdma;
    planner_fill_placement_slots(planner);
    planner->placement =
        placement_create(&request, &settings->plan.counts, planner->plan,
                         planner->placement_slots);
    planner_send_bindings(planner, net_config);

    struct message *message = message_create(CHANNEL_JOB, JOB_PLAN, LANE_BULK);
    world_spec_pack(settings, planner->plan, &message->body);
    mesh_send(planner->mesh, MESSAGE_TO_ALL, message);
    return planner->placement;
}

const struct findings *planner_check(struct planner *planner)
{
    const struct fabric_input input = planner_fabric_input(planner);

    fabric_check(&input, planner->rdma_use, &planner->findings);
    net_select_check(planner->net_select, &planner->findings);
    locality_check(planner->locality, planner->namespaces, planner->plan,
                   planner->settings->separate_slots, &planner->findings);
    return &planner->findings;
}

static char *planner_describe_unresolved(const struct planner *planner)
{
    const struct gpu *first = NULL;
    int slot = 0;
    int count = 0;

    for (int i = 0; i < planner->count; i++) {
        const struct gpus *gpus = &planner->replies[i].resources.gpus;

        for (int j = 0; j < gpus->count; j++) {
            if (gpus->items[j].source == GPU_UNRESOLVED && count++ == 0) {
                first = &gpus->items[j];
                slot = i;
            }
        }
    }
    if (!first)
        return NULL;
    return xasprintf(
        "cannot identify the device for GPU '%s' of slot %d on %s%s, so its id "
        "is passed on unchanged and no CPU or NIC is chosen to be near it; "
        "check the id with 'nvidia-smi -L' or 'condor_gpu_discovery -extra'",
        first->id, slot, planner->inventories[slot].host,
        count > 1 ? " (nor for other GPUs)" : "");
}

static char *planner_describe_unassigned(const struct planner *planner)
{
    for (int i = 0; i < planner->count; i++) {
        if (planner->replies[i].resources.has_foreign_gpu_list &&
            planner->placement->request.gpus == GPU_BIND_OWN)
            return xasprintf(
                "CUDA_VISIBLE_DEVICES or a similar variable names GPUs that "
                "slot %d on %s was not assigned, so its ranks all keep that "
                "list; unset the variable to give each rank its own GPUs",
                i, planner->inventories[i].host);
    }
    return NULL;
}

void planner_warn(const struct planner *planner, struct strv *warnings)
{
    char *texts[] = {
        planner_describe_unresolved(planner),
        planner_describe_unassigned(planner),
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i])
            strv_append(warnings, texts[i]);
        free(texts[i]);
    }
}
