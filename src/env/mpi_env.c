#include "env/mpi_env.h"

#include <stdlib.h>
#include <string.h>

#include "env/mpi_env_prune.h"
#include "env/mpi_env_rdma.h"
#include "env/mpi_env_tcp.h"
#include "env/ompi_conf.h"
#include "env/params.h"

#define PML "OMPI_MCA_pml"
#define BTL "OMPI_MCA_btl"

static void steer_to_tcp(const struct tuner *tuner,
                         const struct steer_config *config)
{
    const char *why = "the job uses TCP";

    if (config->asked_fabric == FABRIC_TCP)
        tuner_choose(tuner, PML, "ob1", why);
    tuner_default(tuner, PML, "ob1", why);
    tuner_exclude(tuner, PML, "ucx,cm", why);
    tuner_exclude(tuner, BTL, "openib,ofi,uct,usnic", why);
    tuner_exclude(tuner, "OMPI_MCA_osc", "ucx", why);
    tuner_default(tuner, "FI_PROVIDER", "tcp", why);
}

/* With UCX_TLS=^ib it would still wire up through the port. */
static void steer_off_ports(const struct tuner *tuner,
                            const struct addresses *network)
{
    const char *why = "the job is not to use RDMA";

    tuner_default(tuner, "UCX_NET_DEVICES",
                  network->count > 0 ? network->items[0].interface : "lo", why);
    tuner_default(tuner, "NCCL_IB_DISABLE", "1", why);
}

static void steer_off_rival_btls(const struct tuner *tuner)
{
    tuner_exclude(tuner, BTL, "openib,ofi,uct",
                  "they would fight UCX for the device");
}

static void steer_to_ucx(const struct tuner *tuner,
                         const struct steer_config *config)
{
    const char *why = "--fabric ucx";

    tuner_choose(tuner, PML, "ucx", why);
    tuner_default(tuner, "OMPI_MCA_pml_ucx_tls", "any", why);
    tuner_default(tuner, "OMPI_MCA_pml_ucx_devices", "any", why);
    steer_off_rival_btls(tuner);
    if (config->net_config->has_rdma && !config->net_config->disable_rdma)
        tuner_default(tuner, "I_MPI_OFI_PROVIDER", "mlx", why);
    /* MPICH aborts at the name of a module that it lacks. */
    if (config->linkage->ucx_library)
        tuner_default(tuner, "MPIR_CVAR_CH4_NETMOD", "ucx", why);
}

static void steer_to_ofi(const struct tuner *tuner,
                         const struct steer_config *config)
{
    const char *why = "--fabric ofi";

    tuner_choose(tuner, PML, "cm", why);
    tuner_choose(tuner, "OMPI_MCA_mtl", "ofi", why);
    tuner_exclude(tuner, BTL, "openib,uct", why);
    tuner_exclude(tuner, "OMPI_MCA_osc", "ucx", why);
    if (config->linkage->has_libfabric)
        tuner_default(tuner, "MPIR_CVAR_CH4_NETMOD", "ofi", why);
    if ((config->net_config->has_rdma && !config->net_config->disable_rdma) ||
        rdma_host_has_slingshot() || tuner_get(tuner, "FI_PROVIDER")[0] ||
        tuner_get(tuner, "OMPI_MCA_mtl_ofi_provider_exclude")[0])
        return;
    why = "--fabric ofi, without RDMA";
    tuner_default(tuner, "FI_PROVIDER", "tcp", why);
    tuner_default(tuner, "OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm",
                  why);
}

static bool open_mpi_can_use_ucx(const struct tuner *tuner,
                                 const struct linkage *linkage)
{
    return tuner_allows(tuner, PML, "ucx") &&
           (linkage->ucx_library ||
            mca_has_ucx_component(linkage->mpi_library));
}

static void steer_around(const struct tuner *tuner,
                         enum ucx_shm_limit ucx_shm_limit)
{
    char *value =
        ucx_shm_limit_apply(ucx_shm_limit, tuner_get(tuner, "UCX_TLS"));

    environment_set(tuner->environment, "UCX_TLS", value,
                    "or UCX fails between the ranks of this host");
    free(value);
}

/* A container has a user namespace, in which no process may look into
 * another's memory or descriptors. */
static void steer_for_containers(const struct tuner *tuner,
                                 enum container_isolation container_isolation)
{
    const char *why = "each rank is in a container";

    tuner_default(tuner, "OMPI_MCA_btl_vader_single_copy_mechanism", "none",
                  why);
    tuner_exclude(tuner, "OMPI_MCA_smsc", "cma", why);
    tuner_default(tuner, "MPIR_CVAR_CH4_CMA_ENABLE", "0", why);
    tuner_default(tuner, "MPIR_CVAR_CH4_XPMEM_ENABLE", "0", why);
    if (container_isolation == CONTAINER_SHARES_MEMORY) {
        tuner_default(tuner, "UCX_POSIX_USE_PROC_LINK", "n", why);
        tuner_exclude(tuner, "UCX_TLS", "cma", why);
        return;
    }
    tuner_exclude(tuner, BTL, "sm,vader,smcuda", why);
    tuner_exclude(tuner, "OMPI_MCA_osc", "sm", why);
    steer_around(tuner, UCX_SHM_LIMIT_SHARED_MEMORY);
    tuner_default(tuner, "MPIR_CVAR_NOLOCAL", "1", why);
}

static bool ports_are_mellanox(const struct rdma *rdma)
{
    for (size_t i = 0; i < rdma->ports.count; i++) {
        if (strncmp(rdma->ports.items[i], "mlx", 3) == 0)
            return true;
    }
    return false;
}

static void result_doubt_auto(struct steer_result *result,
                              const struct tuner *tuner,
                              const struct steer_config *config)
{
    result->hint = "--fabric ucx asks for UCX, and --fabric tcp accepts it";
    if (tuner_is_from_file(tuner, PML) && !tuner_allows(tuner, PML, "ucx")) {
        result->doubt = "there are HCAs, but Open MPI's configuration file "
                        "keeps it off UCX, so it may fall back to TCP";
    } else if (result->rdma_use == RDMA_USE_NONE) {
        return;
    } else if (!open_mpi_can_use_ucx(tuner, config->linkage)) {
        result->doubt = "there are HCAs, but this Open MPI has no UCX, so it "
                        "may fall back to TCP";
        result->hint = "use one that was built with UCX, or --fabric ofi";
    } else if (!ports_are_mellanox(config->rdma) &&
               !tuner_get(tuner, "OMPI_MCA_pml_ucx_devices")[0]) {
        result->doubt = "Open MPI takes to UCX by itself only with Mellanox's "
                        "HCAs, so it may fall back to TCP";
    }
}

static void result_doubt_asked(struct steer_result *result,
                               const struct tuner *tuner,
                               const struct steer_config *config)
{
    static const char *const pmls[] = {
        [FABRIC_UCX] = "ucx", [FABRIC_OFI] = "cm", [FABRIC_TCP] = "ob1"};
    const struct linkage *linkage = config->linkage;
    enum fabric asked = config->asked_fabric;
    bool has_ucx = linkage->ucx_library != NULL;

    if (linkage->is_open_mpi && !tuner_allows(tuner, PML, pmls[asked])) {
        result->doubt = "--fabric gives way to the pml that a variable or a "
                        "configuration file of Open MPI chooses";
        result->hint = "remove that, or set OMPI_MCA_pml";
    } else if (!linkage->is_open_mpi && asked != FABRIC_TCP &&
               has_ucx != linkage->has_libfabric &&
               has_ucx != (asked == FABRIC_UCX)) {
        result->doubt = "--fabric has no effect, since this MPI was built for "
                        "the other of UCX and OFI";
        result->hint = "use another build, or leave the option out";
    }
}

static void steer_fabric(const struct tuner *tuner,
                         const struct steer_config *config)
{
    enum fabric fabric = config->net_config->fabric;

    if (config->net_config->disable_rdma)
        steer_off_ports(tuner, &config->net_config->network);
    if (fabric == FABRIC_TCP)
        steer_to_tcp(tuner, config);
    else if (fabric == FABRIC_UCX)
        steer_to_ucx(tuner, config);
    else if (fabric == FABRIC_OFI)
        steer_to_ofi(tuner, config);
    else if (config->net_config->has_rdma && rdma_is_for_ucx(config->rdma) &&
             open_mpi_can_use_ucx(tuner, config->linkage))
        steer_off_rival_btls(tuner);
}

bool steer_is_needless(const struct steer_config *config)
{
    const struct net_config *net_config = config->net_config;

    return net_config->network.count == 0 &&
           net_config->fabric == FABRIC_AUTO && !net_config->has_rdma &&
           net_config->ucx_shm_limit == UCX_SHM_LIMIT_NONE &&
           !config->low_port && !config->needs_loopback &&
           config->container_isolation == CONTAINER_NONE &&
           !steer_network_has_v6();
}

struct steer_result steer(struct environment *environment,
                          const struct steer_config *config)
{
    struct tuner tuner = tuner_open(environment, config->linkage->mpi_library,
                                    config->directory);
    struct steer_result result = {.rdma_use = RDMA_USE_NONE};
    bool is_exclusive = mpi_env_rdma_is_only_transport(&tuner);

    /* An image has its own Open MPI, and its own files. */
    if (config->container_isolation != CONTAINER_NONE &&
        !config->linkage->is_open_mpi)
        strv_release(&tuner.mca_files);
    steer_trim(&tuner, config);
    steer_fabric(&tuner, config);
    if (config->asked_fabric != FABRIC_TCP)
        result.rdma_use =
            is_exclusive
                ? RDMA_USE_ALWAYS
                : mpi_env_rdma_use(&tuner, config->linkage,
                                   config->asked_fabric != FABRIC_AUTO);
    if (config->asked_fabric != FABRIC_AUTO)
        result_doubt_asked(&result, &tuner, config);
    else if (config->net_config->has_rdma &&
             config->net_config->fabric == FABRIC_AUTO &&
             config->linkage->is_open_mpi && rdma_is_for_ucx(config->rdma))
        result_doubt_auto(&result, &tuner, config);
    steer_network(&tuner, config);
    if (config->container_isolation != CONTAINER_NONE)
        steer_for_containers(&tuner, config->container_isolation);
    if (config->net_config->ucx_shm_limit != UCX_SHM_LIMIT_NONE)
        steer_around(&tuner, config->net_config->ucx_shm_limit);
    tuner_close(&tuner);
    return result;
}
