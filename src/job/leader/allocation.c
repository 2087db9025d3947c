#include "job/leader/allocation.h"

#include <stdlib.h>

#include "env/environment.h"
#include "plan/fabric.h"

struct allocation *allocation_create(struct mesh *mesh,
                                     const struct job_options *options)
{
    struct allocation *allocation = xcalloc(1, sizeof(*allocation));
    size_t count = (size_t)mesh_slot_count(mesh);

    *allocation = (struct allocation){
        .mesh = mesh,
        .spec = {.options = *options,
                 .slot_count = (int)count,
                 .inventories = xcalloc(count, sizeof(struct inventory))},
        .namespaces = xcalloc(count, sizeof(struct ns_ids)),
        .island_dirs = xcalloc(count, sizeof(struct island_dirs)),
        .addresses = xcalloc(count, sizeof(struct addresses_msg)),
        .replies = xcalloc(count, sizeof(struct discovery_reply)),
        .rdma = xcalloc(count, sizeof(struct rdma *)),
        .slots = xcalloc(count, sizeof(struct placement_slot)),
    };
    job_spec_name(&allocation->spec);
    return allocation;
}

void allocation_destroy(struct allocation *allocation)
{
    if (!allocation)
        return;
    net_select_destroy(allocation->net_select);
    for (int i = 0; i < allocation->spec.slot_count; i++) {
        island_dirs_release(&allocation->island_dirs[i]);
        discovery_reply_release(&allocation->replies[i]);
    }
    free(allocation->ucx_shm_limits);
    free(allocation->slots);
    free(allocation->rdma);
    free(allocation->replies);
    free(allocation->addresses);
    free(allocation->locality);
    free(allocation->island_dirs);
    free(allocation->namespaces);
    free(allocation->spec.inventories);
    free(allocation);
}

void allocation_add_slot(struct allocation *allocation, int slot,
                         struct join_msg *join)
{
    allocation->namespaces[slot] = join->ids;
    allocation->island_dirs[slot] = join->island_dirs;
    join->island_dirs = (struct island_dirs){0};
}

/* Return whether ranks will run, and with the programs that the slots examined
 * for containers when they joined.  A script's programs are not known yet, and
 * --broadcast may bring a program only later. */
static bool job_runs_examined_programs(const struct job_options *options)
{
    return !options->check && !options->dry_run && !options->has_script &&
           options->sync.broadcasts.count == 0;
}

/* A PMIx server must be told its node's name and directory when it starts.
 * Another slot of the host could change both, and a container the second. */
static void allocation_send_requests(const struct allocation *allocation,
                                     const struct world_options *world,
                                     bool has_several_networks,
                                     bool has_several_servers)
{
    const struct job_spec *spec = &allocation->spec;
    bool *is_alone =
        has_several_networks && job_runs_examined_programs(&spec->options)
            ? plan_find_lone_slots(spec->inventories, spec->slot_count)
            : NULL;

    for (int i = 0; i < spec->slot_count; i++) {
        const struct locality *locality = &allocation->locality[i];
        int server = spec->inventories[i].server;
        const struct discovery_request request = {
            .island_dirs = server == i ? (struct island_dirs){0}
                                       : allocation->island_dirs[server],
            .wants_hardware = locality->host == i,
            .has_net_test = allocation->has_net_test,
            .wants_addresses = locality->network == i,
            .wants_probe_server =
                locality->network == i && has_several_networks,
            .wants_pmix_server = is_alone && is_alone[i] &&
                                 !allocation->namespaces[i].has_contained_ranks,
            .wants_ucx = locality->server == i && has_several_servers &&
                         (spec->options.fabric == FABRIC_AUTO ||
                          spec->options.fabric == FABRIC_UCX),
            .options = spec->options,
            .exports = world->exports,
            .directory = world->directory,
        };

        mesh_scatter(allocation->mesh, i, protocol_pack_discover(&request));
    }
    free(is_alone);
}

void allocation_discover(struct allocation *allocation,
                         const struct inventory *inventories,
                         const struct world_options *world)
{
    struct job_spec *spec = &allocation->spec;
    bool has_user_shm_dir = environment_sets_shm_dir(world->exports.items);
    bool has_several_networks = false;
    bool has_several_servers = false;

    for (int i = 0; i < spec->slot_count; i++)
        allocation->namespaces[i].has_user_shm_dir |= has_user_shm_dir;
    allocation->locality =
        locality_create(inventories, allocation->namespaces, spec->slot_count);
    for (int i = 0; i < spec->slot_count; i++) {
        spec->inventories[i] = inventories[i];
        spec->inventories[i].server =
            spec->options.separate_slots ? i : allocation->locality[i].server;
        has_several_networks |= allocation->locality[i].network != 0;
        has_several_servers |= spec->inventories[i].server != 0;
    }
    allocation->has_net_test = has_several_networks || spec->options.network;
    allocation_send_requests(allocation, world, has_several_networks,
                             has_several_servers);
}

int allocation_add_addresses(struct allocation *allocation,
                             const struct message *message)
{
    if (!allocation->has_net_test || allocation->net_select)
        return -1;
    return protocol_unpack_addresses(message,
                                     &allocation->addresses[message->from]);
}

int allocation_add_resources(struct allocation *allocation,
                             const struct message *message)
{
    int slot = message->from;
    struct discovery_reply *reply = &allocation->replies[slot];

    if (!allocation->locality || allocation->rdma[slot])
        return -1;
    allocation->rdma[slot] = &reply->rdma;
    if (protocol_unpack_resources(message, reply) < 0 ||
        (allocation->locality[slot].host == slot && !reply->hardware))
        return -1;
    allocation->spec.inventories[slot].gpus = reply->resources.gpus.count;
    allocation->spec.inventories[slot].shm_access = reply->shm_access;
    if (allocation->net_select)
        net_select_add(allocation->net_select, slot, (unsigned)reply->reached);
    return 0;
}

void allocation_test_network(struct allocation *allocation)
{
    allocation->net_select =
        net_select_create(allocation->mesh, allocation->locality,
                          allocation->spec.inventories, allocation->addresses);
    if (allocation->has_net_test)
        net_select_start_test(allocation->net_select);
}

/* Return SLOT's address for TCP, or NULL if the choice is best left to MPI. */
static const struct address *
allocation_address_of(const struct allocation *allocation, int slot)
{
    return net_select_spans_hosts(allocation->net_select) ||
                   allocation->spec.options.network
               ? net_select_address_of(allocation->net_select, slot)
               : NULL;
}

void allocation_complete(struct allocation *allocation)
{
    for (int i = 0; i < allocation->spec.slot_count; i++) {
        const struct address *address = allocation_address_of(allocation, i);
        struct resources *resources = &allocation->replies[i].resources;
        int host = allocation->locality[i].host;

        if (address) {
            strv_release(&resources->interfaces);
            strv_append(&resources->interfaces, address->interface);
        }
        allocation->slots[i] = (struct placement_slot){
            host, allocation->replies[host].hardware, resources};
    }
    mesh_send(allocation->mesh, MESSAGE_TO_ALL,
              protocol_pack_allocation(&allocation->spec));
}

static struct fabric_input
allocation_fabric_input(const struct allocation *allocation,
                        const struct plan *plan)
{
    return (struct fabric_input){plan, allocation->rdma,
                                 allocation->spec.options.fabric,
                                 allocation->spec.options.ignore_memlock};
}

void allocation_choose_fabric(struct allocation *allocation,
                              const struct plan *plan)
{
    const struct fabric_input input = allocation_fabric_input(allocation, plan);

    if (allocation->ucx_shm_limits)
        return;
    allocation->net_config = fabric_choose(&input);
    for (int i = 0; i < allocation->spec.slot_count; i++)
        allocation->net_config.device_classes |=
            allocation->replies[i].device_classes;
    allocation->ucx_shm_limits = locality_find_ucx_shm_limits(
        allocation->locality, allocation->namespaces, plan);
}

struct net_config allocation_net_config(const struct allocation *allocation,
                                        int slot)
{
    const struct address *address = allocation_address_of(allocation, slot);
    struct net_config net_config = allocation->net_config;

    net_config.ucx_shm_limit = allocation->ucx_shm_limits[slot];
    net_config.network.count = address != NULL;
    if (address)
        net_config.network.items[0] = *address;
    return net_config;
}

void allocation_check(const struct allocation *allocation,
                      const struct plan *plan, enum rdma_use rdma_use,
                      struct findings *findings)
{
    const struct fabric_input input = allocation_fabric_input(allocation, plan);

    fabric_check(&input, rdma_use, findings);
    net_select_check(allocation->net_select, findings);
    locality_check(allocation->locality, allocation->namespaces, plan,
                   allocation->spec.options.separate_slots, findings);
}

static char *allocation_describe_unresolved(const struct allocation *allocation)
{
    const struct gpu *first = NULL;
    int slot = 0;
    int count = 0;

    for (int i = 0; i < allocation->spec.slot_count; i++) {
        const struct gpus *gpus = &allocation->replies[i].resources.gpus;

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
        first->id, slot, allocation->spec.inventories[slot].host,
        count > 1 ? " (nor for other GPUs)" : "");
}

static char *allocation_describe_unassigned(const struct allocation *allocation,
                                            const struct placement *placement)
{
    for (int i = 0; i < allocation->spec.slot_count; i++) {
        if (allocation->replies[i].resources.has_foreign_gpu_list &&
            placement->request.gpus == GPU_BIND_OWN)
            return xasprintf(
                "CUDA_VISIBLE_DEVICES or a similar variable names GPUs that "
                "slot %d on %s was not assigned, so its ranks all keep that "
                "list; unset the variable to give each rank its own GPUs",
                i, allocation->spec.inventories[i].host);
    }
    return NULL;
}

void allocation_warn(const struct allocation *allocation,
                     const struct placement *placement, struct strv *warnings)
{
    char *texts[] = {
        allocation_describe_unresolved(allocation),
        allocation_describe_unassigned(allocation, placement),
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i])
            strv_append(warnings, texts[i]);
        free(texts[i]);
    }
}
