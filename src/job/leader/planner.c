#include "job/leader/planner.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "env/environment.h"
#include "host/tcp_port.h"
#include "job/agent/discovery.h"
#include "job/leader/net_select.h"
#include "job/proto/protocol.h"
#include "job/proto/world_spec.h"
#include "plan/fabric.h"

/* The arrays are by slot. */
struct canvass {
    struct mesh *mesh;
    const struct slot *slot;
    const struct settings *settings;
    int master_fd; /* keeps the port of --torch free */
    int count;
    struct ns_ids *namespaces;
    struct island_dirs *island_dirs;
    struct inventory *inventories; /* whose strings are borrowed */
    struct locality *locality;
    struct discovery_reply *replies;
    const struct rdma **rdma; /* in the answers */
    struct routing *routing;
    struct placement_slot *placement_slots;
    struct plan *plan;
    struct placement *placement;
    enum rdma_use rdma_use; /* the greatest */
    struct findings findings;
};

struct canvass *canvass_create(struct mesh *mesh, const struct slot *slot,
                               const struct settings *settings)
{
    struct canvass *canvass = xcalloc(1, sizeof(*canvass));
    size_t count = (size_t)mesh_slot_count(mesh);

    *canvass = (struct canvass){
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
    return canvass;
}

void canvass_destroy(struct canvass *canvass)
{
    if (!canvass)
        return;
    file_close(&canvass->master_fd);
    findings_release(&canvass->findings);
    routing_destroy(canvass->routing);
    placement_destroy(canvass->placement);
    plan_destroy(canvass->plan);
    for (int i = 0; i < canvass->count; i++) {
        island_dirs_release(&canvass->island_dirs[i]);
        discovery_reply_release(&canvass->replies[i]);
    }
    free(canvass->placement_slots);
    free(canvass->rdma);
    free(canvass->replies);
    free(canvass->locality);
    free(canvass->inventories);
    free(canvass->island_dirs);
    free(canvass->namespaces);
    free(canvass);
}

void canvass_introduce(struct canvass *canvass, int slot, struct reader *reader)
{
    canvass->namespaces[slot] = ns_ids_unpack(reader);
    canvass->namespaces[slot].has_user_shm_dir |=
        environment_sets_shm_dir(canvass->settings->exports.items);
    island_dirs_release(&canvass->island_dirs[slot]);
    canvass->island_dirs[slot] = island_dirs_unpack(reader);
}

void canvass_ask(struct canvass *canvass, const struct inventory *inventories)
{
    const struct settings *settings = canvass->settings;
    bool has_several_networks = false;
    bool has_several_servers = false;

    canvass->locality =
        locality_create(inventories, canvass->namespaces, canvass->count);
    for (int i = 0; i < canvass->count; i++) {
        canvass->inventories[i] = inventories[i];
        canvass->inventories[i].server =
            settings->separate_slots ? i : canvass->locality[i].server;
        has_several_networks |= canvass->locality[i].network != 0;
        has_several_servers |= canvass->inventories[i].server != 0;
    }
    for (int i = 0; i < canvass->count; i++) {
        const struct locality *locality = &canvass->locality[i];
        int server = canvass->inventories[i].server;
        const struct discovery_request request = {
            .island_dirs = server == i ? NULL : &canvass->island_dirs[server],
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
        mesh_send(canvass->mesh, i, message);
    }
}

int canvass_add(struct canvass *canvass, int slot, struct reader *reader)
{
    struct discovery_reply *reply = &canvass->replies[slot];

    if (!canvass->locality || reply->resources.mask)
        return -1;
    discovery_reply_unpack(reply, canvass->locality[slot].host == slot, reader);
    canvass->rdma[slot] = &reply->rdma;
    canvass->inventories[slot].gpus = reply->resources.gpus.count;
    canvass->inventories[slot].shm_access = reply->shm_access;
    return reader_finished(reader) ? 0 : -1;
}

bool canvass_sound(struct canvass *canvass)
{
    canvass->routing = routing_create(canvass->mesh, canvass->locality,
                                      canvass->inventories, canvass->replies);
    return routing_sound(canvass->routing);
}

void canvass_add_sounded(struct canvass *canvass, int slot,
                         struct reader *reader)
{
    if (canvass->routing)
        routing_add(canvass->routing, slot, reader);
}

void canvass_add_ready(struct canvass *canvass, int slot, struct reader *reader)
{
    enum rdma_use rdma_use =
        (enum rdma_use)reader_int(reader, RDMA_USE_NONE, RDMA_USE_ALWAYS);

    canvass->rdma_use =
        rdma_use > canvass->rdma_use ? rdma_use : canvass->rdma_use;
    /* Those of its command, and those of --check. */
    for (int i = 0; i < 2 && canvass->plan; i++)
        findings_unpack(&canvass->findings, canvass->inventories[slot].host,
                        reader);
}

static struct fabric_input canvass_fabric_input(const struct canvass *canvass)
{
    return (struct fabric_input){canvass->plan, canvass->rdma,
                                 canvass->settings->fabric,
                                 canvass->settings->ignore_memlock};
}

/* NULL where MPI is best left to choose. */
static const struct address *canvass_address_of(const struct canvass *canvass,
                                                int slot)
{
    return routing_spans_hosts(canvass->routing) || canvass->settings->network
               ? routing_address_of(canvass->routing, slot)
               : NULL;
}

static void canvass_fill_placement_slots(struct canvass *canvass)
{
    for (int i = 0; i < canvass->count; i++) {
        const struct address *address = canvass_address_of(canvass, i);
        struct resources *resources = &canvass->replies[i].resources;
        int host = canvass->locality[i].host;

        if (address) {
            strv_release(&resources->interfaces);
            strv_append(&resources->interfaces, address->interface);
        }
        canvass->placement_slots[i] = (struct placement_slot){
            host, canvass->replies[host].hardware, resources};
    }
}

/* Each slot gets its wiring, and the places of the ranks that it starts or
 * serves, in order. */
static void canvass_send_bindings(const struct canvass *canvass,
                                  struct net_config net_config)
{
    const struct plan *plan = canvass->plan;
    enum ucx_shm_limit *ucx_shm_limits = locality_find_ucx_shm_limits(
        canvass->locality, canvass->namespaces, plan);
    struct message **messages =
        xcalloc((size_t)canvass->count, sizeof(struct message *));

    for (int i = 0; i < canvass->count; i++) {
        const struct address *address = canvass_address_of(canvass, i);

        net_config.ucx_shm_limit = ucx_shm_limits[i];
        net_config.network.count = address != NULL;
        if (address)
            net_config.network.items[0] = *address;
        messages[i] = message_create(CHANNEL_JOB, JOB_BINDINGS, LANE_BULK);
        net_config_pack(&net_config, &messages[i]->body);
    }
    free(ucx_shm_limits);
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct rank_binding *binding = canvass->placement->bindings[rank];
        int server = plan_server_of(plan, rank);

        rank_binding_pack(binding, &messages[server]->body);
        if (plan->ranks[rank].slot != server)
            rank_binding_pack(binding, &messages[plan->ranks[rank].slot]->body);
    }
    for (int i = 0; i < canvass->count; i++)
        mesh_send(canvass->mesh, i, messages[i]);
    free(messages);
}

static int canvass_choose_master(struct canvass *canvass,
                                 struct net_config *net_config,
                                 struct error *error)
{
    const struct settings *settings = canvass->settings;
    const struct address *address = canvass_address_of(canvass, 0);
    bool has_pool_ports = !settings->low_port && address;

    if (!settings->torch)
        return 0;
    if (!address && routing_spans_hosts(canvass->routing))
        return error_set(error,
                         "--torch finds no address of slot 0 for the other "
                         "hosts to call; name a network with --network");
    snprintf(net_config->master_address, sizeof(net_config->master_address),
             "%s", address ? address->text : "127.0.0.1");
    net_config->master_port = tcp_port_reserve(
        has_pool_ports ? canvass->slot->low_port : settings->low_port,
        has_pool_ports ? canvass->slot->high_port : settings->high_port,
        &canvass->master_fd, error);
    return net_config->master_port < 0 ? -1 : 0;
}

const struct placement *canvass_conclude(struct canvass *canvass,
                                         struct error *error)
{
    const struct settings *settings = canvass->settings;

    canvass->plan = plan_create(&settings->plan, canvass->inventories,
                                canvass->count, error);
    if (!canvass->plan)
        return NULL;

    const struct fabric_input facts = canvass_fabric_input(canvass);
    struct net_config net_config = fabric_choose(&facts);
    struct placement_request request = settings->placement;
    if (canvass_choose_master(canvass, &net_config, error) < 0)
        return NULL;
    for (int i = 0; i < canvass->count; i++)
        net_config.device_classes |= canvass->replies[i].device_classes;
    request.leave_nics |= net_config.disable_rdma;
    canvass_fill_placement_slots(canvass);
    canvass->placement =
        placement_create(&request, &settings->plan.counts, canvass->plan,
                         canvass->placement_slots);
    canvass_send_bindings(canvass, net_config);

    struct message *message = message_create(CHANNEL_JOB, JOB_PLAN, LANE_BULK);
    world_spec_pack(settings, canvass->plan, &message->body);
    mesh_send(canvass->mesh, MESSAGE_TO_ALL, message);
    return canvass->placement;
}

const struct findings *canvass_judge(struct canvass *canvass)
{
    const struct fabric_input facts = canvass_fabric_input(canvass);

    fabric_check(&facts, canvass->rdma_use, &canvass->findings);
    routing_judge(canvass->routing, &canvass->findings);
    locality_check(canvass->locality, canvass->namespaces, canvass->plan,
                   canvass->settings->separate_slots, &canvass->findings);
    return &canvass->findings;
}

static char *canvass_describe_unresolved(const struct canvass *canvass)
{
    const struct gpu *first = NULL;
    int slot = 0;
    int count = 0;

    for (int i = 0; i < canvass->count; i++) {
        const struct gpus *gpus = &canvass->replies[i].resources.gpus;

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
        "cannot tell which device is the GPU '%s' of slot %d on "
        "%s%s, so its id is passed on unchanged and no CPU or port "
        "is chosen to be near it; check it with 'nvidia-smi -L' or "
        "'condor_gpu_discovery -extra'",
        first->id, slot, canvass->inventories[slot].host,
        count > 1 ? " (nor others)" : "");
}

static char *canvass_describe_own_list(const struct canvass *canvass)
{
    for (int i = 0; i < canvass->count; i++) {
        if (canvass->replies[i].resources.has_own_gpu_list &&
            canvass->placement->request.gpus == GPU_BIND_OWN)
            return xasprintf("CUDA_VISIBLE_DEVICES or its like names GPUs that "
                             "slot %d on %s was not assigned, so its ranks all "
                             "keep that list; unset it to give each its own",
                             i, canvass->inventories[i].host);
    }
    return NULL;
}

void canvass_warn(const struct canvass *canvass, struct strv *warnings)
{
    char *texts[] = {
        canvass_describe_unresolved(canvass),
        canvass_describe_own_list(canvass),
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i])
            strv_append(warnings, texts[i]);
        free(texts[i]);
    }
}
