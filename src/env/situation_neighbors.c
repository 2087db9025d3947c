/* Finds the situations that depend on the other ranks of the host: whether they
 * share this slot's memory and GPUs.  Both ends of a connection must agree, so
 * the slots of a host, or of an island, all come to the same result. */
#include <string.h>

#include "env/situation.h"
#include "host/devices.h"

/* The slots of this host that have ranks of the world, with this slot. */
struct neighbors {
    int slots;
    int gpu_slots;
    int island_gpu_slots;
    int gpus;
    bool share_dev_shm;
};

static struct neighbors neighbors_count(const struct plan *plan,
                                        const struct plan_slot *own)
{
    struct neighbors neighbors = {.share_dev_shm = true};

    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];
        bool is_in_island = slot->island == own->island;
        int gpus = slot->inventory->gpus;

        if (slot->rank_count == 0 ||
            strcmp(slot->inventory->host, own->inventory->host) != 0)
            continue;
        neighbors.slots++;
        neighbors.gpus += gpus;
        neighbors.gpu_slots += gpus > 0;
        neighbors.island_gpu_slots += gpus > 0 && is_in_island;
        neighbors.share_dev_shm &=
            slot->inventory->dev_shm_id == own->inventory->dev_shm_id;
    }
    return neighbors;
}

static const char *rank_visible_gpus(const struct mpi_env_config *config,
                                     int local_rank)
{
    const struct rank_binding *binding =
        config->bindings[config->slot->ranks[local_rank]];
    const char *list = strv_getenv(&binding->variables, "CUDA_VISIBLE_DEVICES");

    return list ? list : "";
}

static bool slot_has_several_gpu_lists(const struct mpi_env_config *config)
{
    for (int i = 1; i < config->slot->rank_count; i++) {
        if (strcmp(rank_visible_gpus(config, i),
                   rank_visible_gpus(config, 0)) != 0)
            return true;
    }
    return false;
}

/* NCCL uses the network between processes with different /dev/shm in any case.
 * Between other slots, a host id for each would cost them NVLink, so they get
 * one only if they may not open each other's GPUs. */
static void situations_find_gpus(struct situations *situations,
                                 const struct mpi_env_config *config,
                                 const struct neighbors *neighbors)
{
    situations->holds[GPU_LISTS_DIFFER] =
        neighbors->island_gpu_slots > 1 || slot_has_several_gpu_lists(config);
    situations->holds[GPU_SLOTS_ARE_APART] =
        neighbors->gpu_slots > 1 &&
        (!neighbors->share_dev_shm || devices_hide_gpus(neighbors->gpus));
    strv_setenv(&situations->values, "host", config->slot->inventory->host);
    strv_setenv_int(&situations->values, "slot",
                    (int)(config->slot - config->plan->slots));
}

/* Slots with different host names may still share a kernel and its NICs, which
 * the limit on UCX's shared memory reveals. */
static void situations_find_providers(struct situations *situations,
                                      const struct mpi_env_config *config,
                                      const struct neighbors *neighbors)
{
    const struct plan_slot *slot = config->slot;
    bool has_omni_path = rdma_has_transport(config->rdma, RDMA_OMNI_PATH);
    bool has_efa = rdma_has_transport(config->rdma, RDMA_EFA);
    bool differs = !neighbors->share_dev_shm ||
                   config->net_config->ucx_shm_limit != UCX_SHM_LIMIT_NONE ||
                   config->container_isolation == CONTAINER_ISOLATES_MEMORY;
    bool *holds = situations->holds;

    holds[DEV_SHM_DIFFERS] = differs;
    holds[DEV_SHM_DIFFERS_ON_OMNI_PATH] = differs && has_omni_path;
    holds[DEV_SHM_DIFFERS_ON_EFA] = differs && has_efa;
    holds[SLOTS_SHARE_OMNI_PATH] = neighbors->slots > 1 && has_omni_path;
    strv_setenv_int(&situations->values, "ranks on the host",
                    config->plan->hosts[slot->host].rank_count);
    for (int i = 0; holds[SLOTS_SHARE_OMNI_PATH] && i < slot->rank_count; i++)
        strv_setenv_int(&situations->rank_values[i], "rank on the host",
                        slot->first_host_rank + i);
}

static void situations_find_containers(struct situations *situations,
                                       const struct mpi_env_config *config,
                                       struct params *params)
{
    enum container_isolation isolation = config->container_isolation;
    enum ucx_shm_limit limit = isolation == CONTAINER_ISOLATES_MEMORY
                                   ? UCX_SHM_LIMIT_SHARED_MEMORY
                                   : config->net_config->ucx_shm_limit;
    bool *holds = situations->holds;

    holds[IN_CONTAINERS] = isolation != CONTAINER_NONE;
    holds[CONTAINERS_SHARE_MEMORY] = isolation == CONTAINER_SHARES_MEMORY;
    holds[CONTAINERS_ISOLATE_MEMORY] = isolation == CONTAINER_ISOLATES_MEMORY;
    holds[UCX_SHM_FAILS] = limit != UCX_SHM_LIMIT_NONE;
    if (holds[UCX_SHM_FAILS])
        situations_take_value(
            situations, "transports that work",
            ucx_shm_limit_apply(limit, params_get(params, "UCX_TLS")));
}

void situations_find_neighbors(struct situations *situations,
                               const struct mpi_env_config *config,
                               struct params *params)
{
    const struct neighbors neighbors =
        neighbors_count(config->plan, config->slot);

    situations->holds[ONE_SLOT_ON_HOST] = neighbors.slots == 1;
    situations->holds[SLOTS_SHARE_HOST] = neighbors.slots > 1;
    strv_setenv(&situations->values, "island's directory",
                config->shared_memory);
    situations_find_gpus(situations, config, &neighbors);
    situations_find_providers(situations, config, &neighbors);
    situations_find_containers(situations, config, params);
}
