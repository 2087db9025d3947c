/* Finds the situations that depend on the job's fabric, and on the hardware
 * that no host has. */
#include <stdlib.h>
#include <string.h>

#include "env/library_path.h"
#include "env/situation.h"
#include "host/devices.h"
#include "host/topology.h"
#include "task/script.h"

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

/* A component that any setting mentions is assumed to be wanted. */
static void situations_find_unwanted(struct situations *situations,
                                     struct params *params, bool has_gpu)
{
    struct buf requests = {0};

    params_list_requests(params, &requests);
    situations->holds[NO_OFI_WANTED] = !text_has_any(
        &requests, "file_prefix,mtl,ofi, FI_,psm,PSM,usnic,portals");
    situations->holds[NO_OPENIB_WANTED] =
        !text_has_any(&requests, "file_prefix,openib");
    situations->holds[NO_UCX_WANTED] =
        !has_gpu && !text_has_any(&requests, "file_prefix,ucx,uct,UCX_");
    buf_release(&requests);
}

static void situations_find_absent(struct situations *situations,
                                   const struct mpi_env_config *config,
                                   struct params *params)
{
    const struct linkage *linkage = config->linkage;
    int classes = config->net_config->device_classes;
    bool loads_ucx = linkage->is_open_mpi || linkage->ucx_library;

    if (!linkage->mpi_library || config->container_isolation != CONTAINER_NONE)
        return;
    situations->holds[NO_GPU] = !(classes & HAS_GPU);
    strv_setenv(&situations->values, "unused plugins",
                TOPOLOGY_GPU_PLUGINS "," TOPOLOGY_UNUSED_PLUGINS);
    if (classes & HAS_FABRIC || command_has_settings(config->argv))
        return;
    if (linkage->is_open_mpi && config->requested_fabric == FABRIC_AUTO)
        situations_find_unwanted(situations, params, classes & HAS_GPU);
    situations->holds[UCX_WITHOUT_FABRIC] = loads_ucx;
    situations->holds[UCX_WITHOUT_DEVICES] = loads_ucx && !classes;
    strv_setenv(&situations->values, "modules without a device",
                classes & HAS_GPU ? "ib,rdmacm" : "ib,rdmacm,cuda,rocm,ze");
}

bool open_mpi_can_use_ucx(struct params *params, const struct linkage *linkage)
{
    if (!params_allows(params, "OMPI_MCA_pml", "ucx"))
        return false;
    if (linkage->ucx_library)
        return true;
    char *component = library_find_component(linkage->mpi_library, "pml_ucx");
    bool has_ucx = component != NULL;
    free(component);
    return has_ucx;
}

/* Open MPI 4.1's library is libmpi.so.40.30, and 5.0's is libmpi.so.40.40. */
static bool linkage_has_open_mpi_5(const struct linkage *linkage)
{
    char *path = linkage->is_open_mpi && linkage->mpi_library
                     ? realpath(linkage->mpi_library, NULL)
                     : NULL;
    const char *version = path ? strstr(basename(path), ".so.") : NULL;
    bool has = version && strverscmp(version, ".so.40.40") >= 0;

    free(path);
    return has;
}

/* A wrapper hides its MPI, which is then taken to be Open MPI 5. */
static void situations_find_windows(bool *holds, const struct linkage *linkage)
{
    if (linkage->mpi_library && !linkage_has_open_mpi_5(linkage)) {
        holds[OPEN_MPI_4_ON_TCP] = linkage->is_open_mpi && holds[USES_TCP];
        return;
    }
    holds[OPEN_MPI_5_ON_OFI_SOCKETS] = holds[ASKS_FOR_OFI_WITHOUT_RDMA];
    holds[OPEN_MPI_5_WITHOUT_UCX] = !holds[ASKS_FOR_OFI_WITHOUT_RDMA];
}

static bool slot_has_placed_nics(const struct mpi_env_config *config)
{
    for (int i = 0; i < config->slot->rank_count; i++) {
        if (config->bindings[config->slot->ranks[i]]->nics.count > 0)
            return true;
    }
    return false;
}

void situations_find_fabric(struct situations *situations,
                            const struct mpi_env_config *config,
                            struct params *params)
{
    const struct net_config *net = config->net_config;
    const struct linkage *linkage = config->linkage;
    bool uses_rdma = net->has_rdma && !net->disable_rdma;
    bool ucx = net->fabric == FABRIC_UCX;
    bool ofi = net->fabric == FABRIC_OFI;
    bool *holds = situations->holds;

    situations_find_absent(situations, config, params);
    holds[RDMA_DISABLED] = net->disable_rdma;
    holds[RDMA_RULED_OUT] =
        net->disable_rdma &&
        (!net->has_rdma || config->requested_fabric == FABRIC_TCP);
    holds[MIXED_DRIVERS] = net->has_mixed_drivers;
    holds[USES_TCP] = net->fabric == FABRIC_TCP;
    holds[OPEN_MPI_ON_TCP_BETWEEN_HOSTS] =
        linkage->is_open_mpi && net->network.count > 0 &&
        (holds[USES_TCP] ||
         (net->fabric == FABRIC_AUTO && !(net->device_classes & HAS_FABRIC)));
    holds[ASKS_FOR_TCP] = config->requested_fabric == FABRIC_TCP;
    holds[ASKS_FOR_UCX] = ucx;
    holds[ASKS_FOR_UCX_WITH_RDMA] = ucx && uses_rdma;
    holds[ASKS_FOR_UCX_IT_LINKS] = ucx && linkage->ucx_library;
    holds[ASKS_FOR_OFI] = ofi;
    holds[ASKS_FOR_OFI_IT_LINKS] = ofi && linkage->has_libfabric;
    holds[ASKS_FOR_OFI_WITHOUT_RDMA] =
        ofi && !uses_rdma && !rdma_host_has_slingshot();
    holds[UCX_HAS_THE_HCA] =
        ucx || (net->fabric == FABRIC_AUTO && net->has_rdma &&
                rdma_transport_is_for_ucx(net->transport) &&
                open_mpi_can_use_ucx(params, linkage));
    if (holds[USES_TCP] || ofi || holds[NO_UCX_WANTED])
        situations_find_windows(holds, linkage);
    holds[NICS_ARE_PLACED] = slot_has_placed_nics(config);
}
