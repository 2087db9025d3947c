#include "env/mpi_env_prune.h"

#include <string.h>

#include "base/text.h"
#include "host/devices.h"
#include "host/topology.h"
#include "task/script.h"

static const char no_fabric[] =
    "no host has a fabric, and looking for one is slow";

/* A list of what not to use chooses nothing, and the job's key is ours. */
static void settings_gather(const struct strv *settings, const char *prefix,
                            struct buf *text)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];

        if (text_starts_with(setting, prefix) && !strstr(setting, "=^") &&
            !strstr(setting, "_UUID=") && !strstr(setting, "_directory="))
            buf_printf(text, " %s", setting);
    }
}

/* Whatever anyone has said to Open MPI and its libraries. */
static struct buf params_gather_wishes(const struct params *params)
{
    static const char *const prefixes[] = {"OMPI_MCA_", "UCX_", "FI_", "PSM"};
    struct buf wishes = {0};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        settings_gather(environment_common(params->environment), prefixes[i],
                        &wishes);
    settings_gather(&params->mca_files, "", &wishes);
    return wishes;
}

static bool text_has_any(const struct buf *text, const char *words)
{
    struct strv list = {0};
    bool has = false;

    strv_split(&list, words, ",");
    for (size_t i = 0; i < list.count; i++)
        has |= strstr(buf_text(text), list.items[i]) != NULL;
    strv_release(&list);
    return has;
}

/* Any mention of a component is taken for its choice. */
static void trim_open_mpi(const struct params *params, int device_classes)
{
    struct buf wishes = params_gather_wishes(params);

    if (!text_has_any(&wishes,
                      "file_prefix,mtl,ofi, FI_,psm,PSM,usnic,portals")) {
        params_exclude(params, "OMPI_MCA_pml", "cm", no_fabric);
        params_exclude(params, "OMPI_MCA_btl", "ofi,usnic", no_fabric);
    }
    if (!text_has_any(&wishes, "file_prefix,openib"))
        params_exclude(params, "OMPI_MCA_btl", "openib", no_fabric);
    if (!(device_classes & HAS_GPU) &&
        !text_has_any(&wishes, "file_prefix,ucx,uct,UCX_")) {
        params_exclude(params, "OMPI_MCA_pml", "ucx", no_fabric);
        params_exclude(params, "OMPI_MCA_btl", "uct", no_fabric);
    }
    buf_release(&wishes);
}

static void trim_ucx(const struct params *params, int device_classes)
{
    params_default(params, "UCX_MODULES",
                   device_classes & HAS_GPU ? "^ib,rdmacm"
                                            : "^ib,rdmacm,cuda,rocm,ze",
                   no_fabric);
    /* Hooking the allocator takes it 40 ms, to keep registrations in step. */
    if (!device_classes)
        params_default(params, "UCX_MEM_EVENTS", "n",
                       "no host has a device to register memory with");
}

/* What a script will set, we cannot know. */
static bool command_has_settings(char *const *argv)
{
    struct buf text = {0};

    script_read(argv, &text);
    bool has = text_has_any(&text, "OMPI_MCA_,UCX_,FI_");
    buf_release(&text);
    return has;
}

void mpi_env_prune(const struct params *params,
                   const struct mpi_env_config *config)
{
    const struct linkage *linkage = config->linkage;
    int device_classes = config->net_config->device_classes;

    if (!linkage->mpi_library || config->container_isolation != CONTAINER_NONE)
        return;
    if (!(device_classes & HAS_GPU))
        params_default(
            params, TOPOLOGY_PLUGINS_VARIABLE,
            TOPOLOGY_GPU_PLUGINS "," TOPOLOGY_SPARE_PLUGINS,
            "no host has a GPU, and hwloc's plugins are slow to load");
    if (device_classes & HAS_FABRIC || command_has_settings(config->argv))
        return;
    if (linkage->is_open_mpi && config->asked_fabric == FABRIC_AUTO)
        trim_open_mpi(params, device_classes);
    if (linkage->is_open_mpi || linkage->ucx_library)
        trim_ucx(params, device_classes);
}
