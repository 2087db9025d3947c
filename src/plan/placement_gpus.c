/* Which of its slot's GPUs are a rank's own, and which it sees. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"

/* What one rank is shown. */
struct view {
    struct place *place;
    const struct strv *presets;
    const struct gpu *first;
    struct strv handles;
    const char *reason;
};

static void view_show_amd(const struct view *view, const char *list)
{
    /* These choose again, among the GPUs that ROCr has left. */
    static const char *const layers[] = {
        "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
    struct buf all = {0};

    place_set(view->place, "ROCR_VISIBLE_DEVICES", list, view->reason);
    for (size_t i = 0; i < view->handles.count; i++)
        buf_printf(&all, "%s%zu", i ? "," : "", i);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (strv_getenv(view->presets, layers[i]))
            place_set(view->place, layers[i], all.data,
                      "it counts within ROCR_VISIBLE_DEVICES");
    }
    buf_release(&all);
}

static void view_show_intel(const struct view *view, const char *list)
{
    place_set(view->place, "ZE_AFFINITY_MASK", list, view->reason);
    if (!strv_getenv(view->presets, "ZE_AFFINITY_MASK"))
        place_default(view->place, view->presets, "ZE_FLAT_DEVICE_HIERARCHY",
                      "COMPOSITE", "the mask counts cards, not tiles");
    if (view->first->is_pci_ordinal)
        place_default(view->place, view->presets,
                      "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1",
                      "the GPUs were counted in PCI order");
}

static void view_show_nvidia(const struct view *view, const char *list)
{
    place_set(view->place, "CUDA_VISIBLE_DEVICES", list, view->reason);
    if (view->first->is_pci_ordinal)
        place_default(view->place, view->presets, "CUDA_DEVICE_ORDER",
                      "PCI_BUS_ID", "the GPUs were counted in PCI order");
}

static void view_show(const struct view *view)
{
    enum vendor vendor = view->first->vendor;
    char *list = strv_join(&view->handles);

    if (vendor == VENDOR_AMD)
        view_show_amd(view, list);
    else if (vendor == VENDOR_INTEL)
        view_show_intel(view, list);
    else if (vendor == VENDOR_UNKNOWN && gpu_is_opencl(view->first))
        place_set(view->place, "GPU_DEVICE_ORDINAL", list, view->reason);
    else
        view_show_nvidia(view, list);
    free(list);
}

/* List COUNT of GPUS, from FIRST on.  A pool may assign one GPU twice, which
 * CUDA would take for the end of the list. */
static void view_fill(struct view *view, const struct gpus *gpus, int first,
                      int count)
{
    for (int i = 0; i < count; i++) {
        const char *handle = gpus->items[first + i].handle;

        if (!strv_contains(&view->handles, handle))
            strv_append(&view->handles, handle);
    }
}

/* Turn the list round until the rank's own is at LOCAL_RANK, counted round. */
static void view_rotate(struct view *view, int local_rank)
{
    char **items = view->handles.items;
    size_t count = view->handles.count;

    while (count > 1 && strcmp(items[(size_t)local_rank % count],
                               view->first->handle) != 0) {
        char *first = items[0];

        memmove(items, items + 1, (count - 1) * sizeof(char *));
        items[count - 1] = first;
    }
}

static void place_show_gpus(struct place *place, int local_rank,
                            const struct holdings *holdings,
                            enum gpu_binding binding)
{
    const struct gpus *gpus = &holdings->gpus;
    struct view view = {.place = place,
                        .presets = &holdings->presets,
                        .first = &gpus->items[place->first_gpu]};

    /* A process can use only the first MIG instance that it sees. */
    if (binding == GPU_BIND_OWN ||
        text_starts_with(view.first->handle, "MIG-")) {
        view.reason = "a rank sees only its own";
        view_fill(&view, gpus, place->first_gpu, (int)place->gpus.count);
    } else {
        view.reason = "a rank sees its slot's, its own at its local rank";
        view_fill(&view, gpus, 0, gpus->count);
        view_rotate(&view, local_rank);
    }
    view_show(&view);
    place->gpus_reason = view.reason;
    strv_release(&view.handles);
}

/* Neighbours share a GPU, unless each rank picks from the whole list: then they
 * take turns, as a program does that picks by its local rank. */
static void place_choose_gpus(struct place *place, int local_rank, int ranks,
                              const struct gpus *gpus, bool take_turns)
{
    int end = (local_rank + 1) * gpus->count / ranks;

    place->first_gpu = local_rank * gpus->count / ranks;
    if (ranks > gpus->count) {
        if (take_turns)
            place->first_gpu = local_rank % gpus->count;
        end = place->first_gpu + 1;
    }
    for (int i = place->first_gpu; i < end; i++)
        strv_append(&place->gpus, gpus->items[i].id);
}

static void placement_assign_to_rank(struct placement *placement, int rank)
{
    const struct plan_slot *slot = plan_slot_of(placement->plan, rank);
    const struct holdings *holdings = placement_holdings_of(placement, rank);
    enum gpu_binding binding = placement->request.gpus;
    struct place *place = placement->places[rank];
    int local_rank = placement->plan->ranks[rank].local_rank;
    /* -n may have cut the last slot short. */
    int ranks = placement->share.ranks_per_gpu
                    ? placement->share.ranks_per_gpu * holdings->gpus.count
                    : slot->rank_count;

    place_choose_gpus(place, local_rank, ranks, &holdings->gpus,
                      binding != GPU_BIND_OWN);
    if (binding == GPU_BIND_NONE)
        place->gpus_reason = "no variable is set, by --gpu-bind none";
    else if (holdings->has_own_gpu_list)
        place->gpus_reason = "no variable is set, since yours names other GPUs";
    else
        place_show_gpus(place, local_rank, holdings, binding);
}

void placement_assign_gpus(struct placement *placement)
{
    for (int rank = 0; rank < placement->plan->rank_count; rank++) {
        if (placement_holdings_of(placement, rank)->gpus.count > 0)
            placement_assign_to_rank(placement, rank);
    }
}
