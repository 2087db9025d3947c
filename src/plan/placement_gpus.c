/* Which of its slot's GPUs are a rank's own, and which it sees. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/placement.h"

/* What one rank is shown. */
struct view {
    struct rank_binding *binding;
    const struct strv *user_env;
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

    rank_binding_set(view->binding, "ROCR_VISIBLE_DEVICES", list, view->reason);
    for (size_t i = 0; i < view->handles.count; i++)
        buf_printf(&all, "%s%zu", i ? "," : "", i);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (strv_getenv(view->user_env, layers[i]))
            rank_binding_set(view->binding, layers[i], all.data,
                             "it counts within ROCR_VISIBLE_DEVICES");
    }
    buf_release(&all);
}

static void view_show_intel(const struct view *view, const char *list)
{
    rank_binding_set(view->binding, "ZE_AFFINITY_MASK", list, view->reason);
    if (!strv_getenv(view->user_env, "ZE_AFFINITY_MASK"))
        rank_binding_default(view->binding, view->user_env,
                             "ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE",
                             "the mask counts cards, not tiles");
    if (view->first->is_pci_ordinal)
        rank_binding_default(view->binding, view->user_env,
                             "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1",
                             "the GPUs were counted in PCI order");
}

static void view_show_nvidia(const struct view *view, const char *list)
{
    rank_binding_set(view->binding, "CUDA_VISIBLE_DEVICES", list, view->reason);
    if (view->first->is_pci_ordinal)
        rank_binding_default(view->binding, view->user_env, "CUDA_DEVICE_ORDER",
                             "PCI_BUS_ID",
                             "the GPUs were counted in PCI order");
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
        rank_binding_set(view->binding, "GPU_DEVICE_ORDINAL", list,
                         view->reason);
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

static void rank_binding_show_gpus(struct rank_binding *binding, int local_rank,
                                   const struct resources *resources,
                                   enum gpu_binding mode)
{
    const struct gpus *gpus = &resources->gpus;
    struct view view = {.binding = binding,
                        .user_env = &resources->user_env,
                        .first = &gpus->items[binding->first_gpu]};

    /* A process can use only the first MIG instance that it sees. */
    if (mode == GPU_BIND_OWN || text_starts_with(view.first->handle, "MIG-")) {
        view.reason = "a rank sees only its own";
        view_fill(&view, gpus, binding->first_gpu, (int)binding->gpus.count);
    } else {
        view.reason = "a rank sees its slot's, its own at its local rank";
        view_fill(&view, gpus, 0, gpus->count);
        view_rotate(&view, local_rank);
    }
    view_show(&view);
    binding->gpus_reason = view.reason;
    strv_release(&view.handles);
}

/* Neighbours share a GPU, unless each rank picks from the whole list: then they
 * take turns, as a program does that picks by its local rank. */
static void rank_binding_choose_gpus(struct rank_binding *binding,
                                     int local_rank, int ranks,
                                     const struct gpus *gpus, bool take_turns)
{
    int end = (local_rank + 1) * gpus->count / ranks;

    binding->first_gpu = local_rank * gpus->count / ranks;
    if (ranks > gpus->count) {
        if (take_turns)
            binding->first_gpu = local_rank % gpus->count;
        end = binding->first_gpu + 1;
    }
    for (int i = binding->first_gpu; i < end; i++)
        strv_append(&binding->gpus, gpus->items[i].id);
}

static void placement_assign_to_rank(struct placement *placement, int rank)
{
    const struct plan_slot *slot = plan_slot_of(placement->plan, rank);
    const struct resources *resources = placement_resources_of(placement, rank);
    enum gpu_binding mode = placement->request.gpus;
    struct rank_binding *binding = placement->bindings[rank];
    int local_rank = placement->plan->ranks[rank].local_rank;
    /* -n may have cut the last slot short. */
    int ranks = placement->counts.ranks_per_gpu
                    ? placement->counts.ranks_per_gpu * resources->gpus.count
                    : slot->rank_count;

    rank_binding_choose_gpus(binding, local_rank, ranks, &resources->gpus,
                             mode != GPU_BIND_OWN);
    if (mode == GPU_BIND_NONE)
        binding->gpus_reason = "no variable is set, by --gpu-bind none";
    else if (resources->has_own_gpu_list)
        binding->gpus_reason =
            "no variable is set, since yours names other GPUs";
    else
        rank_binding_show_gpus(binding, local_rank, resources, mode);
}

void placement_assign_gpus(struct placement *placement)
{
    for (int rank = 0; rank < placement->plan->rank_count; rank++) {
        if (placement_resources_of(placement, rank)->gpus.count > 0)
            placement_assign_to_rank(placement, rank);
    }
}
