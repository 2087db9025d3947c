#include "job/survey_gpus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/nvml.h"

/* The lowest layer first: HIP counts within what ROCr shows. */
static const struct variable {
    const char *name;
    enum vendor vendor;
} variables[] = {
    {"ROCR_VISIBLE_DEVICES", VENDOR_AMD},
    {"HIP_VISIBLE_DEVICES", VENDOR_AMD},
    {"ZE_AFFINITY_MASK", VENDOR_INTEL},
    {"CUDA_VISIBLE_DEVICES", VENDOR_UNKNOWN}, /* HIP reads it too */
};

/* The one that says which GPUs the ranks would see without us, or NULL.  This
 * machine's say nothing of one that we only plan for. */
static const struct variable *variable_in_force(const struct slot *slot,
                                                const struct holdings *holdings)
{
    if (slot->topology.length > 0 || slot->gpus_origin == GPUS_SUPPOSED)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (strv_getenv(&holdings->presets, variables[i].name))
            return &variables[i];
    }
    return NULL;
}

static bool slot_takes_all(const struct slot *slot,
                           const struct holdings *holdings)
{
    return slot->gpus_origin == GPUS_UNSTATED &&
           !variable_in_force(slot, holdings);
}

/* That spares a slot whose ad gives the address from loading a topology. */
static void gpu_recognize_nvidia(struct gpu *gpu)
{
    char *path = xasprintf("/sys/bus/pci/devices/%s/vendor", gpu->pci);
    struct buf vendor = {0};

    file_read(path, PCI_ADDRESS_SIZE, &vendor);
    if (strcmp(buf_text(&vendor), "0x10de\n") == 0)
        gpu->vendor = VENDOR_NVIDIA;
    buf_release(&vendor);
    free(path);
}

int survey_list_gpus(const struct slot *slot, struct holdings *holdings,
                     struct error *error)
{
    const struct variable *variable = variable_in_force(slot, holdings);
    const char *list =
        variable ? strv_getenv(&holdings->presets, variable->name) : NULL;
    const char *hip = strv_getenv(&holdings->presets, "HIP_VISIBLE_DEVICES");
    struct gpus *gpus = &holdings->gpus;

    for (int i = 0; i < slot->gpus.count; i++) {
        gpus_append(gpus, &slot->gpus.items[i]);
        gpu_recognize_nvidia(&gpus->items[i]);
    }
    if (!variable)
        return 0;
    if (slot->gpus_origin == GPUS_ASSIGNED)
        holdings->has_own_gpu_list = !gpus_narrow(gpus, list);
    else if (gpus_parse(gpus, list, variable->vendor, variable->name, error) <
             0)
        return -1;
    if (variable == &variables[0] && hip && !holdings->has_own_gpu_list)
        gpus_pick(gpus, hip);
    return 0;
}

static bool host_may_have_gpus(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 ||
           access("/dev/dri", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
           getenv("HWLOC_XMLFILE");
}

bool survey_needs_hardware(const struct slot *slot,
                           const struct holdings *holdings)
{
    if (slot->topology.length > 0)
        return true;
    return slot_takes_all(slot, holdings) ? host_may_have_gpus()
                                          : !gpus_are_resolved(&holdings->gpus);
}

/* Only NVML knows which of NVIDIA's cards we may open, and it outranks any
 * other maker's graphics. */
static void gpus_find_all(struct gpus *gpus, const struct hardware *hardware,
                          bool is_here)
{
    struct card *cards = NULL;
    int count = is_here && host_may_have_gpus() ? nvml_list_cards(&cards) : 0;

    if (count > 0)
        gpus_add_all(gpus, cards, count, GPU_BY_NVML);
    else
        gpus_add_all(gpus, hardware->cards, hardware->card_count, GPU_BY_HWLOC);
    free(cards);
}

static bool hardware_has_ordinals(const struct hardware *hardware)
{
    for (int i = 0; i < hardware->card_count; i++) {
        if (hardware->cards[i].ordinal >= 0)
            return true;
    }
    return false;
}

static void gpus_find_each(struct gpus *gpus, const struct hardware *hardware,
                           bool is_here)
{
    struct card *cards = NULL;

    gpus_resolve(gpus, hardware->cards, hardware->card_count, GPU_BY_HWLOC);
    int count =
        is_here && !gpus_are_resolved(gpus) ? nvml_list_cards(&cards) : 0;
    gpus_resolve(gpus, cards, count, GPU_BY_NVML);
    free(cards);
    /* Where a runtime has numbered them, a number that it lacks is no GPU. */
    for (int i = 0; i < gpus->count; i++) {
        struct gpus one = {&gpus->items[i], 1};

        if ((count == 0 && !hardware_has_ordinals(hardware)) ||
            gpu_is_opencl(one.items))
            gpus_resolve(&one, hardware->cards, hardware->card_count,
                         GPU_BY_PCI_ORDER);
    }
}

void survey_resolve_gpus(const struct slot *slot, struct holdings *holdings,
                         const struct hardware *hardware)
{
    bool is_here = slot->topology.length == 0;

    if (hardware && slot_takes_all(slot, holdings))
        gpus_find_all(&holdings->gpus, hardware, is_here);
    else if (hardware)
        gpus_find_each(&holdings->gpus, hardware, is_here);
    if (slot->is_rehearsal)
        gpus_keep_share(&holdings->gpus, slot->index, slot->count);
}
