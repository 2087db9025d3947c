/* Assigns each rank some of its slot's GPUs, and sets the variables, such as
 * CUDA_VISIBLE_DEVICES, that determine which GPUs the rank sees. */
#include <stdlib.h>
#include <string.h>

#include "plan/placement.h"

/* The GPUs that are visible to one rank. */
struct view {
    struct rank_binding *binding;
    const struct strv *user_env;
    const struct gpu *first; /* the first GPU assigned to the rank */
    struct strv handles;
    const char *reason;
};

static void view_export_amd(const struct view *view, const char *list)
{
    /* These variables select again, by index, among the GPUs that
     * ROCR_VISIBLE_DEVICES leaves visible. */
    static const char *const filters[] = {
        "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"};
    struct buf all = {0};

    rank_binding_set(view->binding, "ROCR_VISIBLE_DEVICES", list, view->reason);
    for (size_t i = 0; i < view->handles.count; i++)
        buf_printf(&all, "%s%zu", i ? "," : "", i);
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (strv_getenv(view->user_env, filters[i]))
            rank_binding_set(
                view->binding, filters[i], all.data,
                "its indices are relative to ROCR_VISIBLE_DEVICES");
    }
    buf_release(&all);
}

static void view_export_intel(const struct view *view, const char *list)
{
    bool counts_tiles = view->first->order == GPU_ORDER_TILES;

    rank_binding_set(view->binding, "ZE_AFFINITY_MASK", list, view->reason);
    if (!strv_getenv(view->user_env, "ZE_AFFINITY_MASK"))
        rank_binding_default(
            view->binding, view->user_env, "ZE_FLAT_DEVICE_HIERARCHY",
            counts_tiles ? "FLAT" : "COMPOSITE",
            counts_tiles ? "ZE_AFFINITY_MASK counts tiles"
                         : "ZE_AFFINITY_MASK counts whole GPUs, not tiles");
    if (view->first->order == GPU_ORDER_PCI)
        rank_binding_default(view->binding, view->user_env,
                             "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1",
                             "the GPUs are numbered in PCI order");
}

static void view_export_nvidia(const struct view *view, const char *list)
{
    rank_binding_set(view->binding, "CUDA_VISIBLE_DEVICES", list, view->reason);
    if (view->first->order == GPU_ORDER_PCI)
        rank_binding_default(view->binding, view->user_env, "CUDA_DEVICE_ORDER",
                             "PCI_BUS_ID",
                             "the GPUs are numbered in PCI order");
}

static void view_export(const struct view *view)
{
    enum vendor vendor = view->first->vendor;
    char *list = strv_join(&view->handles);

    if (vendor == VENDOR_AMD)
        view_export_amd(view, list);
    else if (vendor == VENDOR_INTEL)
        view_export_intel(view, list);
    else if (vendor == VENDOR_UNKNOWN && gpu_is_opencl(view->first))
        rank_binding_set(view->binding, "GPU_DEVICE_ORDINAL", list,
                         view->reason);
    else
        view_export_nvidia(view, list);
    free(list);
}

/* Add COUNT of GPUS to the view, starting at FIRST.  Skip duplicates: a pool
 * may assign one GPU twice, and CUDA would treat the repeat as the end of the
 * list. */
static void view_fill(struct view *view, const struct gpus *gpus, int first,
                      int count)
{
    for (int i = 0; i < count; i++) {
        const char *handle = gpus->items[first + i].handle;

        if (!strv_contains(&view->handles, handle))
            strv_append(&view->handles, handle);
    }
}

/* Rotate the list until the rank's own GPU is at index LOCAL_RANK, modulo the
 * list's length. */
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

/* CUDA shows a process only the first MIG instance in its list, and hides every
 * other GPU from it. */
static bool gpus_have_mig(const struct gpus *gpus)
{
    for (int i = 0; i < gpus->count; i++) {
        if (gpu_is_mig(&gpus->items[i]))
            return true;
    }
    return false;
}

static void binding_set_visible_gpus(struct rank_binding *binding,
                                     int local_rank,
                                     const struct resources *resources,
                                     enum gpu_binding mode)
{
    const struct gpus *gpus = &resources->gpus;
    struct view view = {.binding = binding,
                        .user_env = &resources->user_env,
                        .first = &gpus->items[binding->first_gpu]};

    if (mode == GPU_BIND_OWN || gpus_have_mig(gpus)) {
        view.reason = "each rank sees only its own GPUs";
        view_fill(&view, gpus, binding->first_gpu, (int)binding->gpus.count);
    } else if (view.first->vendor == VENDOR_INTEL) {
        /* The order of ZE_AFFINITY_MASK has no effect. */
        view.reason = "each rank sees all of its slot's GPUs, in PCI order";
        view_fill(&view, gpus, 0, gpus->count);
    } else {
        view.reason = "each rank sees all of its slot's GPUs, with its own at "
                      "the index of its local rank";
        view_fill(&view, gpus, 0, gpus->count);
        view_rotate(&view, local_rank);
    }
    view_export(&view);
    binding->gpus_reason = view.reason;
    strv_release(&view.handles);
}

/* Divide GPUS among the slot's RANKS.  If there are more ranks than GPUs,
 * consecutive ranks share a GPU.  ROUND_ROBIN is for ranks that see the whole
 * list, and matches a program that picks its GPU by local rank. */
static void binding_choose_gpus(struct rank_binding *binding, int local_rank,
                                int ranks, const struct gpus *gpus,
                                bool round_robin)
{
    int end = (local_rank + 1) * gpus->count / ranks;

    binding->first_gpu = local_rank * gpus->count / ranks;
    if (ranks > gpus->count) {
        if (round_robin)
            binding->first_gpu = local_rank % gpus->count;
        end = binding->first_gpu + 1;
    }
    for (int i = binding->first_gpu; i < end; i++)
        strv_append(&binding->gpus, gpus->items[i].id);
}

static void rank_assign_gpus(struct placement *placement, int rank)
{
    const struct plan_slot *slot = plan_slot_of(placement->plan, rank);
    const struct resources *resources = placement_resources_of(placement, rank);
    enum gpu_binding mode = placement->request.gpus;
    struct rank_binding *binding = placement->bindings[rank];
    int local_rank = placement->plan->ranks[rank].local_rank;
    /* With --per-gpu, divide by the full count, because -n may have left the
     * last slot with fewer ranks. */
    int ranks = placement->counts.ranks_per_gpu
                    ? placement->counts.ranks_per_gpu * resources->gpus.count
                    : slot->rank_count;

    binding_choose_gpus(binding, local_rank, ranks, &resources->gpus,
                        mode != GPU_BIND_OWN);
    if (mode == GPU_BIND_NONE)
        binding->gpus_reason = "no variable is set, because of --gpu-bind none";
    else if (resources->has_foreign_gpu_list)
        binding->gpus_reason = "no variable is set, since your own GPU "
                               "variable names GPUs outside the slot";
    else
        binding_set_visible_gpus(binding, local_rank, resources, mode);
}

void placement_assign_gpus(struct placement *placement)
{
    for (int rank = 0; rank < placement->plan->rank_count; rank++) {
        if (placement_resources_of(placement, rank)->gpus.count > 0)
            rank_assign_gpus(placement, rank);
    }
}
