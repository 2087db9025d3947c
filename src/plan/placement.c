#include "plan/placement.h"

#include <stdlib.h>

static void placement_list_hosts(struct placement *placement)
{
    const struct plan *plan = placement->plan;
    size_t slot_count = (size_t)plan->slot_count;
    int *numbers = xcalloc(slot_count, sizeof(int)); /* from 1 */
    size_t *sizes = xcalloc(slot_count, sizeof(size_t));

    placement->hosts = xcalloc(slot_count, sizeof(struct placement_host));
    for (int i = 0; i < plan->slot_count; i++)
        sizes[placement->berths[i].host] += (size_t)plan->slots[i].rank_count;
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct berth *berth = &placement->berths[plan->ranks[rank].slot];

        if (!numbers[berth->host]) {
            placement->hosts[placement->host_count] = (struct placement_host){
                .name = plan_slot_of(plan, rank)->inventory->host,
                .hardware = berth->hardware,
                .ranks = xcalloc(sizes[berth->host], sizeof(int)),
            };
            numbers[berth->host] = ++placement->host_count;
        }
        struct placement_host *host =
            &placement->hosts[numbers[berth->host] - 1];
        host->ranks[host->rank_count++] = rank;
    }
    free(sizes);
    free(numbers);
}

struct placement *placement_create(const struct placement_request *request,
                                   const struct share_request *share,
                                   const struct plan *plan,
                                   const struct berth *berths)
{
    struct placement *placement = xcalloc(1, sizeof(*placement));

    *placement = (struct placement){
        .plan = plan,
        .berths = berths,
        .request = *request,
        .share = *share,
        .places = xcalloc((size_t)plan->rank_count, sizeof(struct place *)),
    };
    if (request->gpus == GPU_BIND_AUTO)
        placement->request.gpus =
            share->ranks_per_gpu ? GPU_BIND_OWN : GPU_BIND_SLOT;
    for (int rank = 0; rank < plan->rank_count; rank++)
        placement->places[rank] =
            place_create(placement_holdings_of(placement, rank)->mask,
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
        place_destroy(placement->places[rank]);
    for (int i = 0; i < placement->host_count; i++)
        free(placement->hosts[i].ranks);
    free(placement->places);
    free(placement->hosts);
    free(placement);
}

const struct holdings *placement_holdings_of(const struct placement *placement,
                                             int rank)
{
    return placement->berths[placement->plan->ranks[rank].slot].holdings;
}

const struct gpu *placement_gpu_of(const struct placement *placement, int rank,
                                   size_t index)
{
    const struct gpus *gpus = &placement_holdings_of(placement, rank)->gpus;

    return &gpus->items[(size_t)placement->places[rank]->first_gpu + index];
}

int placement_gpu_node(const struct placement *placement, int rank,
                       size_t index)
{
    const struct gpu_device *gpu_device = hardware_find_gpu_device(
        placement->berths[placement->plan->ranks[rank].slot].hardware,
        placement_gpu_of(placement, rank, index)->pci);

    return gpu_device ? gpu_device->node : -1;
}
