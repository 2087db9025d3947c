#include "env/mpi_env_prune.h"

#include <string.h>

#include "base/text.h"
#include "host/devices.h"
#include "host/topology.h"
#include "task/script.h"

static const char no_fabric[] =
    "no host has a fabric, and looking for one is slow";

/* Append to TEXT the SETTINGS that start with PREFIX.  Skip exclude lists,
 * which select nothing, and the job key and directories, which we set. */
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

/* Return the user's and the site's settings for Open MPI and its libraries.
 * The caller releases the result. */
static struct buf params_gather_settings(const struct params *params)
{
    static const char *const prefixes[] = {"OMPI_MCA_", "UCX_", "FI_", "PSM"};
    struct buf settings = {0};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        settings_gather(environment_common(params->environment), prefixes[i],
                        &settings);
    settings_gather(&params->mca_files, "", &settings);
    return settings;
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

/* A component that any setting mentions is assumed to be wanted. */
static void prune_open_mpi(const struct params *params, int device_classes)
{
    struct buf settings = params_gather_settings(params);

    if (!text_has_any(&settings,
                      "file_prefix,mtl,ofi, FI_,psm,PSM,usnic,portals")) {
        params_exclude(params, "OMPI_MCA_pml", "cm", no_fabric);
        params_exclude(params, "OMPI_MCA_btl", "ofi,usnic", no_fabric);
    }
    if (!text_has_any(&settings, "file_prefix,openib"))
        params_exclude(params, "OMPI_MCA_btl", "openib", no_fabric);
    if (!(device_classes & HAS_GPU) &&
        !text_has_any(&settings, "file_prefix,ucx,uct,UCX_")) {
        params_exclude(params, "OMPI_MCA_pml", "ucx", no_fabric);
        params_exclude(params, "OMPI_MCA_btl", "uct", no_fabric);
    }
    buf_release(&settings);
}

static void prune_ucx(const struct params *params, int device_classes)
{
    params_default(params, "UCX_MODULES",
                   device_classes & HAS_GPU ? "^ib,rdmacm"
                                            : "^ib,rdmacm,cuda,rocm,ze",
                   no_fabric);
    /* UCX takes 40 ms to hook the allocator, which it does only to keep memory
     * registrations valid. */
    if (!device_classes)
        params_default(params, "UCX_MEM_EVENTS", "n",
                       "no host has a device to register memory with");
}

/* Return whether the command or its script mentions an MPI setting, whose value
 * we cannot predict. */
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
            TOPOLOGY_GPU_PLUGINS "," TOPOLOGY_UNUSED_PLUGINS,
            "no host has a GPU, and hwloc's plugins are slow to load");
    if (device_classes & HAS_FABRIC || command_has_settings(config->argv))
        return;
    if (linkage->is_open_mpi && config->requested_fabric == FABRIC_AUTO)
        prune_open_mpi(params, device_classes);
    if (linkage->is_open_mpi || linkage->ucx_library)
        prune_ucx(params, device_classes);
}
