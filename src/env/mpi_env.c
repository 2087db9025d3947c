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

static void mpi_env_select_tcp(const struct params *params,
                               const struct mpi_env_config *config)
{
    const char *why = "the job uses TCP";

    if (config->requested_fabric == FABRIC_TCP)
        params_override_file(params, PML, "ob1", why);
    params_default(params, PML, "ob1", why);
    params_exclude(params, PML, "ucx,cm", why);
    params_exclude(params, BTL, "openib,ofi,uct,usnic", why);
    params_exclude(params, "OMPI_MCA_osc", "ucx", why);
    params_default(params, "FI_PROVIDER", "tcp", why);
}

/* Restrict UCX's devices: with only UCX_TLS=^ib, it would still set up its
 * connections through the HCA. */
static void mpi_env_disable_rdma(const struct params *params,
                                 const struct addresses *network)
{
    const char *why = "RDMA is disabled for this job";

    params_default(params, "UCX_NET_DEVICES",
                   network->count > 0 ? network->items[0].interface : "lo",
                   why);
    params_default(params, "NCCL_IB_DISABLE", "1", why);
}

static void mpi_env_exclude_rdma_btls(const struct params *params)
{
    params_exclude(params, BTL, "openib,ofi,uct",
                   "these BTLs would compete with UCX for the device");
}

static void mpi_env_select_ucx(const struct params *params,
                               const struct mpi_env_config *config)
{
    const char *why = "--fabric ucx";

    params_override_file(params, PML, "ucx", why);
    params_default(params, "OMPI_MCA_pml_ucx_tls", "any", why);
    params_default(params, "OMPI_MCA_pml_ucx_devices", "any", why);
    mpi_env_exclude_rdma_btls(params);
    if (config->net_config->has_rdma && !config->net_config->disable_rdma)
        params_default(params, "I_MPI_OFI_PROVIDER", "mlx", why);
    /* MPICH aborts if this names a netmod that it was built without. */
    if (config->linkage->ucx_library)
        params_default(params, "MPIR_CVAR_CH4_NETMOD", "ucx", why);
}

static void mpi_env_select_ofi(const struct params *params,
                               const struct mpi_env_config *config)
{
    const char *why = "--fabric ofi";

    params_override_file(params, PML, "cm", why);
    params_override_file(params, "OMPI_MCA_mtl", "ofi", why);
    params_exclude(params, BTL, "openib,uct", why);
    params_exclude(params, "OMPI_MCA_osc", "ucx", why);
    if (config->linkage->has_libfabric)
        params_default(params, "MPIR_CVAR_CH4_NETMOD", "ofi", why);
    if ((config->net_config->has_rdma && !config->net_config->disable_rdma) ||
        rdma_host_has_slingshot() || params_get(params, "FI_PROVIDER")[0] ||
        params_get(params, "OMPI_MCA_mtl_ofi_provider_exclude")[0])
        return;
    why = "--fabric ofi, without RDMA";
    params_default(params, "FI_PROVIDER", "tcp", why);
    params_default(params, "OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm",
                   why);
}

static bool open_mpi_can_use_ucx(const struct params *params,
                                 const struct linkage *linkage)
{
    return params_allows(params, PML, "ucx") &&
           (linkage->ucx_library ||
            ompi_has_ucx_component(linkage->mpi_library));
}

static void mpi_env_limit_ucx_shm(const struct params *params,
                                  enum ucx_shm_limit limit)
{
    char *value = ucx_shm_limit_apply(limit, params_get(params, "UCX_TLS"));

    environment_set(params->environment, "UCX_TLS", value,
                    "otherwise UCX fails between the ranks of this host");
    free(value);
}

/* Each container has its own user namespace, so no rank may access another's
 * memory or file descriptors. */
static void mpi_env_for_containers(const struct params *params,
                                   enum container_isolation isolation)
{
    const char *why = "each rank is in a container";

    params_default(params, "OMPI_MCA_btl_vader_single_copy_mechanism", "none",
                   why);
    params_exclude(params, "OMPI_MCA_smsc", "cma", why);
    params_default(params, "MPIR_CVAR_CH4_CMA_ENABLE", "0", why);
    params_default(params, "MPIR_CVAR_CH4_XPMEM_ENABLE", "0", why);
    if (isolation == CONTAINER_SHARES_MEMORY) {
        params_default(params, "UCX_POSIX_USE_PROC_LINK", "n", why);
        params_exclude(params, "UCX_TLS", "cma", why);
        return;
    }
    params_exclude(params, BTL, "sm,vader,smcuda", why);
    params_exclude(params, "OMPI_MCA_osc", "sm", why);
    mpi_env_limit_ucx_shm(params, UCX_SHM_LIMIT_SHARED_MEMORY);
    params_default(params, "MPIR_CVAR_NOLOCAL", "1", why);
}

static void result_check_auto_fabric(struct mpi_env_result *result,
                                     const struct params *params,
                                     const struct mpi_env_config *config)
{
    result->hint =
        "use --fabric ucx to select UCX, or --fabric tcp to accept TCP";
    if (params_is_from_file(params, PML) &&
        !params_allows(params, PML, "ucx")) {
        result->warning = "there are HCAs, but Open MPI's configuration file "
                          "disables UCX, so it may fall back to TCP";
    } else if (result->rdma_use == RDMA_USE_NONE) {
        return;
    } else if (!open_mpi_can_use_ucx(params, config->linkage)) {
        result->warning = "there are HCAs, but this Open MPI has no UCX, so it "
                          "may fall back to TCP";
        result->hint =
            "use an Open MPI that was built with UCX, or --fabric ofi";
    } else if (!rdma_has_open_mpi_ucx(config->rdma,
                                      config->net_config->transport) &&
               !params_get(params, "OMPI_MCA_pml_ucx_devices")[0]) {
        result->warning = "Open MPI selects UCX by default only on Mellanox "
                          "HCAs, so it may fall back to TCP";
    }
}

static void result_check_requested_fabric(struct mpi_env_result *result,
                                          const struct params *params,
                                          const struct mpi_env_config *config)
{
    static const char *const pmls[] = {
        [FABRIC_UCX] = "ucx", [FABRIC_OFI] = "cm", [FABRIC_TCP] = "ob1"};
    const struct linkage *linkage = config->linkage;
    enum fabric requested = config->requested_fabric;
    bool has_ucx = linkage->ucx_library != NULL;

    if (linkage->is_open_mpi && !params_allows(params, PML, pmls[requested])) {
        result->warning = "--fabric is overridden by the pml setting in an "
                          "Open MPI variable or configuration file";
        result->hint = "remove that setting, or set OMPI_MCA_pml";
    } else if (!linkage->is_open_mpi && requested != FABRIC_TCP &&
               has_ucx != linkage->has_libfabric &&
               has_ucx != (requested == FABRIC_UCX)) {
        result->warning = "--fabric has no effect, since this MPI was not "
                          "built for the requested fabric";
        result->hint = "use another build, or leave the option out";
    }
}

static void mpi_env_select_fabric(const struct params *params,
                                  const struct mpi_env_config *config)
{
    enum fabric fabric = config->net_config->fabric;

    if (config->net_config->disable_rdma)
        mpi_env_disable_rdma(params, &config->net_config->network);
    if (fabric == FABRIC_TCP)
        mpi_env_select_tcp(params, config);
    else if (fabric == FABRIC_UCX)
        mpi_env_select_ucx(params, config);
    else if (fabric == FABRIC_OFI)
        mpi_env_select_ofi(params, config);
    else if (config->net_config->has_rdma &&
             rdma_transport_is_for_ucx(config->net_config->transport) &&
             open_mpi_can_use_ucx(params, config->linkage))
        mpi_env_exclude_rdma_btls(params);
}

bool mpi_env_is_unneeded(const struct mpi_env_config *config)
{
    const struct net_config *net_config = config->net_config;

    return net_config->network.count == 0 &&
           net_config->fabric == FABRIC_AUTO && !net_config->has_rdma &&
           net_config->ucx_shm_limit == UCX_SHM_LIMIT_NONE &&
           !config->low_port && !config->needs_loopback &&
           config->container_isolation == CONTAINER_NONE &&
           !mpi_env_tcp_has_ipv6();
}

struct mpi_env_result mpi_env_apply(struct environment *environment,
                                    const struct mpi_env_config *config)
{
    struct params params = params_open(
        environment, config->linkage->mpi_library, config->directory);
    struct mpi_env_result result = {.rdma_use = RDMA_USE_NONE};
    bool is_rdma_only = mpi_env_rdma_is_only_transport(&params);

    /* A container image has its own Open MPI, so the host's files do not
     * apply. */
    if (config->container_isolation != CONTAINER_NONE &&
        !config->linkage->is_open_mpi)
        strv_release(&params.mca_files);
    mpi_env_prune(&params, config);
    mpi_env_select_fabric(&params, config);
    if (config->requested_fabric != FABRIC_TCP)
        result.rdma_use =
            is_rdma_only
                ? RDMA_USE_ALWAYS
                : mpi_env_rdma_use(&params, config->linkage,
                                   config->requested_fabric != FABRIC_AUTO);
    if (config->requested_fabric != FABRIC_AUTO)
        result_check_requested_fabric(&result, &params, config);
    else if (config->net_config->has_rdma &&
             config->net_config->fabric == FABRIC_AUTO &&
             config->linkage->is_open_mpi &&
             rdma_transport_is_for_ucx(config->net_config->transport))
        result_check_auto_fabric(&result, &params, config);
    mpi_env_tcp_apply(&params, config);
    if (config->container_isolation != CONTAINER_NONE)
        mpi_env_for_containers(&params, config->container_isolation);
    if (config->net_config->ucx_shm_limit != UCX_SHM_LIMIT_NONE)
        mpi_env_limit_ucx_shm(&params, config->net_config->ucx_shm_limit);
    params_close(&params);
    return result;
}
