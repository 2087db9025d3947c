#include "job/agent/discovery_gpus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/gpu_devices.h"
#include "host/nvml.h"

/* The variables that select GPUs, lowest layer first: HIP's indices count
 * within the GPUs that ROCr shows. */
static const struct variable {
    const char *name;
    enum vendor vendor;
} variables[] = {
    {"ROCR_VISIBLE_DEVICES", VENDOR_AMD},
    {"HIP_VISIBLE_DEVICES", VENDOR_AMD},
    {"ZE_AFFINITY_MASK", VENDOR_INTEL},
    {"CUDA_VISIBLE_DEVICES", VENDOR_UNKNOWN}, /* HIP reads it too */
};

/* Return the variable that would select VENDOR's GPUs for the ranks without the
 * launcher, or NULL.  'getenv = true' can bring in another vendor's
 * variable. */
static const struct variable *
variable_in_force(const struct resources *resources, enum vendor vendor)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        bool applies =
            vendor == VENDOR_UNKNOWN || vendor == variables[i].vendor ||
            (variables[i].vendor == VENDOR_UNKNOWN && vendor != VENDOR_INTEL);

        if (applies && strv_getenv(&resources->user_env, variables[i].name))
            return &variables[i];
    }
    return NULL;
}

/* Return the variable that lists the GPUs when neither the batch system nor
 * --gpus does, or NULL.  With --topology the plan is for another machine, to
 * which this machine's variables do not apply. */
static const struct variable *
variable_of_unstated(const struct slot *slot, const struct resources *resources)
{
    if (slot->topology.length > 0 || slot->gpus_origin != GPUS_UNSTATED)
        return NULL;
    return variable_in_force(resources, access("/dev/nvidiactl", F_OK) == 0
                                            ? VENDOR_NVIDIA
                                            : VENDOR_UNKNOWN);
}

/* Return the variable that may narrow the slot's assigned GPUs, or NULL. */
static const struct variable *
variable_of_assigned(const struct slot *slot, const struct resources *resources)
{
    if (slot->gpus_origin != GPUS_ASSIGNED || resources->gpus.count == 0)
        return NULL;
    enum vendor vendor = resources->gpus.items[0].vendor;
    return variable_in_force(resources, vendor ? vendor : VENDOR_NVIDIA);
}

static const char *variable_value(const struct variable *variable,
                                  const struct resources *resources)
{
    return strv_getenv(&resources->user_env, variable->name);
}

static void resources_apply_hip(struct resources *resources,
                                const struct variable *variable)
{
    const char *hip = strv_getenv(&resources->user_env, "HIP_VISIBLE_DEVICES");

    if (variable == &variables[0] && hip)
        gpus_keep_indexes(&resources->gpus, hip);
}

static bool slot_takes_all_gpus(const struct slot *slot,
                                const struct resources *resources)
{
    return slot->gpus_origin == GPUS_UNSTATED &&
           !variable_of_unstated(slot, resources);
}

/* Read the vendor from sysfs, so that a slot whose machine ad gives the GPU's
 * PCI address need not load the topology. */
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

int discovery_list_gpus(const struct slot *slot, struct resources *resources,
                        struct error *error)
{
    const struct variable *variable = variable_of_unstated(slot, resources);
    struct gpus *gpus = &resources->gpus;

    for (int i = 0; i < slot->gpus.count; i++) {
        gpus_append(gpus, &slot->gpus.items[i]);
        gpu_recognize_nvidia(&gpus->items[i]);
    }
    if (variable && gpus_parse(gpus, variable_value(variable, resources),
                               variable->vendor, variable->name, error) < 0)
        return -1;
    resources_apply_hip(resources, variable);
    return 0;
}

/* Append the GPUs that VARIABLE names, or none if its value exceeds our
 * limits. */
static void gpus_add_named(struct gpus *gpus, const struct variable *variable,
                           const struct resources *resources)
{
    struct error ignored;

    gpus_parse(gpus, variable_value(variable, resources),
               resources->gpus.items[0].vendor, variable->name, &ignored);
}

static bool host_may_have_gpus(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 ||
           access("/dev/dri", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
           getenv("HWLOC_XMLFILE");
}

bool discovery_needs_hardware(const struct slot *slot,
                              const struct resources *resources)
{
    const struct variable *variable = variable_of_assigned(slot, resources);
    struct gpus named = {0};

    if (variable)
        gpus_add_named(&named, variable, resources);
    bool ids_match = gpus_include(&resources->gpus, &named);
    gpus_release(&named);
    if (slot->topology.length > 0 || !ids_match)
        return true;
    return slot_takes_all_gpus(slot, resources)
               ? host_may_have_gpus()
               : !gpus_are_resolved(&resources->gpus);
}

/* The devices among which a slot's GPUs are found. */
struct search {
    const struct hardware *hardware;
    bool is_this_host;
    /* The hardware's GPUs, with one entry for each Intel GPU and not for each
     * tile, and whether the job asks Level Zero to count that way. */
    struct gpu_device *whole;
    int whole_count;
    bool counts_whole;
};

/* The caller frees the result's WHOLE. */
static struct search search_of(const struct slot *slot,
                               const struct resources *resources,
                               const struct hardware *hardware)
{
    /* Level Zero ignores any other spelling. */
    const char *hierarchy =
        strv_getenv(&resources->user_env, "ZE_FLAT_DEVICE_HIERARCHY");
    struct search search = {
        .hardware = hardware,
        .is_this_host = slot->topology.length == 0,
        .counts_whole = hierarchy && strcmp(hierarchy, "COMPOSITE") == 0};

    if (hardware)
        search.whole_count = gpu_devices_join_tiles(
            hardware->gpu_devices, hardware->gpu_device_count, &search.whole);
    return search;
}

/* Prefer NVML's list: only NVML knows which NVIDIA GPUs we may open, and those
 * take precedence over another vendor's graphics devices. */
static void gpus_find_all(struct gpus *gpus, const struct search *search)
{
    struct gpu_device *gpu_devices = NULL;
    int count = search->is_this_host && host_may_have_gpus()
                    ? nvml_list_gpu_devices(&gpu_devices)
                    : 0;

    if (count > 0)
        gpus_add_all(gpus, gpu_devices, count, GPU_BY_NVML);
    else if (search->counts_whole)
        gpus_add_all(gpus, search->whole, search->whole_count, GPU_BY_HWLOC);
    else
        gpus_add_all(gpus, search->hardware->gpu_devices,
                     search->hardware->gpu_device_count, GPU_BY_HWLOC);
    free(gpu_devices);
}

/* An OpenCL id counts tiles whatever the job asks for, because HTCondor gave it
 * outside the job's environment. */
static void gpu_find_in_hardware(struct gpu *gpu, const struct search *search,
                                 enum gpu_source source)
{
    struct gpus one = {gpu, 1};

    if (gpu_names_tile(gpu) || (search->counts_whole && !gpu_is_opencl(gpu)))
        gpus_resolve(&one, search->whole, search->whole_count, source);
    else
        gpus_resolve(&one, search->hardware->gpu_devices,
                     search->hardware->gpu_device_count, source);
    if (search->counts_whole)
        gpu_count_whole_devices(gpu, search->whole, search->whole_count);
}

static void gpus_find_each(struct gpus *gpus, const struct search *search)
{
    struct gpu_device *gpu_devices = NULL;

    for (int i = 0; i < gpus->count; i++)
        gpu_find_in_hardware(&gpus->items[i], search, GPU_BY_HWLOC);
    int count = search->is_this_host && !gpus_are_resolved(gpus)
                    ? nvml_list_gpu_devices(&gpu_devices)
                    : 0;
    gpus_resolve(gpus, gpu_devices, count, GPU_BY_NVML);
    free(gpu_devices);
    /* If NVML has numbered the GPUs, a CUDA index that it lacks names none. */
    for (int i = 0; i < gpus->count; i++) {
        struct gpu *gpu = &gpus->items[i];

        if (count == 0 || gpu_is_opencl(gpu) || gpu->vendor > VENDOR_NVIDIA)
            gpu_find_in_hardware(gpu, search, GPU_BY_PCI_ORDER);
    }
}

/* Keep only the GPUs that VARIABLE names.  It may identify them differently
 * from the machine ad, so resolve its ids if they do not match. */
static void resources_narrow(struct resources *resources,
                             const struct variable *variable,
                             const struct search *search)
{
    struct gpus named = {0};

    gpus_add_named(&named, variable, resources);
    bool counts_otherwise =
        variable->vendor == VENDOR_INTEL && search->counts_whole;
    if (search->hardware &&
        (counts_otherwise || !gpus_include(&resources->gpus, &named)))
        gpus_find_each(&named, search);
    resources->has_foreign_gpu_list = !gpus_include(&resources->gpus, &named);
    if (!resources->has_foreign_gpu_list) {
        gpus_keep_named(&resources->gpus, &named);
        resources_apply_hip(resources, variable);
    }
    gpus_release(&named);
}

void discovery_resolve_gpus(const struct slot *slot,
                            struct resources *resources,
                            const struct hardware *hardware)
{
    struct search search = search_of(slot, resources, hardware);

    if (hardware && slot_takes_all_gpus(slot, resources))
        gpus_find_all(&resources->gpus, &search);
    else if (hardware)
        gpus_find_each(&resources->gpus, &search);
    const struct variable *variable = variable_of_assigned(slot, resources);
    if (variable)
        resources_narrow(resources, variable, &search);
    if (slot->is_simulated)
        gpus_keep_share(&resources->gpus, slot->index, slot->count);
    free(search.whole);
}
