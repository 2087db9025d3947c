#include "plan/placement.h"

#include <stdlib.h>

static void placement_list_hosts(struct placement *placement)
{
    const struct plan *plan = placement->plan;
    size_t slot_count = (size_t)plan->slot_count;
    /* Each host's index in placement->hosts plus 1, or 0 until it is listed. */
    int *positions = xcalloc(slot_count, sizeof(int));
    size_t *sizes = xcalloc(slot_count, sizeof(size_t));

    placement->hosts = xcalloc(slot_count, sizeof(struct placement_host));
    for (int i = 0; i < plan->slot_count; i++)
        sizes[placement->placement_slots[i].host] +=
            (size_t)plan->slots[i].rank_count;
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct placement_slot *slot =
            &placement->placement_slots[plan->ranks[rank].slot];

        if (!positions[slot->host]) {
            placement->hosts[placement->host_count] = (struct placement_host){
                .name = plan_slot_of(plan, rank)->inventory->host,
                .hardware = slot->hardware,
                .ranks = xcalloc(sizes[slot->host], sizeof(int)),
            };
            positions[slot->host] = ++placement->host_count;
        }
        struct placement_host *host =
            &placement->hosts[positions[slot->host] - 1];
        host->ranks[host->rank_count++] = rank;
    }
    free(sizes);
    free(positions);
}

struct placement *placement_create(const struct placement_request *request,
                                   const struct rank_request *counts,
                                   const struct plan *plan,
                                   const struct placement_slot *placement_slots)
{
    struct placement *placement = xcalloc(1, sizeof(*placement));

    *placement = (struct placement){
        .plan = plan,
        .placement_slots = placement_slots,
        .request = *request,
        .counts = *counts,
        .bindings =
            xcalloc((size_t)plan->rank_count, sizeof(struct rank_binding *)),
    };
    if (request->gpus == GPU_BIND_AUTO)
        placement->request.gpus =
            counts->ranks_per_gpu ? GPU_BIND_OWN : GPU_BIND_SLOT;
    for (int rank = 0; rank < plan->rank_count; rank++)
        placement->bindings[rank] =
            rank_binding_create(placement_resources_of(placement, rank)->mask,
                                plan_slot_of(plan, rank)->cpus_per_rank);
    placement_list_hosts(placement);
    placement_assign_gpus(placement);
    for (int i = 0; i < placement->host_count; i++)
        placement_assign_cpus(placement, &placement->hosts[i]);
    placement_assign_nics(placement);
    return placement;
}

void placement_destroy(struct placement *placement)
{
    if (!placement)
        return;
    for (int rank = 0; rank < placement->plan->rank_count; rank++)
        rank_binding_destroy(placement->bindings[rank]);
    for (int i = 0; i < placement->host_count; i++)
        free(placement->hosts[i].ranks);
    free(placement->bindings);
    free(placement->hosts);
    free(placement);
}

const struct resources *
placement_resources_of(const struct placement *placement, int rank)
{
    return placement->placement_slots[placement->plan->ranks[rank].slot]
        .resources;
}

const struct gpu *placement_gpu_of(const struct placement *placement, int rank,
                                   size_t index)
{
    const struct gpus *gpus = &placement_resources_of(placement, rank)->gpus;

    return &gpus->items[(size_t)placement->bindings[rank]->first_gpu + index];
}

int placement_gpu_node(const struct placement *placement, int rank,
                       size_t index)
{
    const struct gpu_device *gpu_device = hardware_find_gpu_device(
        placement->placement_slots[placement->plan->ranks[rank].slot].hardware,
        placement_gpu_of(placement, rank, index)->pci);

    return gpu_device ? gpu_device->node : -1;
}
