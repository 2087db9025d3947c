#include "env/mpi_env.h"

#include "env/mpi_env_rdma.h"
#include "env/rules_apply.h"

#define PML "OMPI_MCA_pml"

static void result_check_auto_fabric(struct mpi_env_result *result,
                                     struct params *params,
                                     const struct mpi_env_config *config)
{
    result->hint =
        "use --fabric ucx to select UCX, or --fabric tcp to accept TCP";
    if (config->net_config->has_mixed_drivers) {
        result->warning = "only some hosts have Mellanox HCAs, so Open MPI may "
                          "fall back to TCP";
    } else if (params_is_from_file(params, PML) &&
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
                                          struct params *params,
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

static void result_check_fabric(struct mpi_env_result *result,
                                struct params *params,
                                const struct mpi_env_config *config)
{
    if (config->requested_fabric != FABRIC_AUTO)
        result_check_requested_fabric(result, params, config);
    else if (config->net_config->has_rdma &&
             config->net_config->fabric == FABRIC_AUTO &&
             config->linkage->is_open_mpi &&
             rdma_transport_is_for_ucx(config->net_config->transport) &&
             !rdma_is_incidental(config->rdma, config->net_config->transport))
        result_check_auto_fabric(result, params, config);
}

/* OPX has no setting that keeps it from using shared memory with a peer on the
 * same adapter; see fi_opx_init_hfi_lookup() in libfabric. */
static bool opx_may_fail(const struct situations *situations,
                         struct params *params, enum rdma_use rdma_use)
{
    return situations->holds[DEV_SHM_DIFFERS_ON_OMNI_PATH] &&
           rdma_use != RDMA_USE_NONE &&
           params_allows(params, "FI_PROVIDER", "opx") &&
           params_allows(params, "I_MPI_OFI_PROVIDER", "opx") &&
           !params_lists(params, "OMPI_MCA_mtl", "psm2");
}

bool mpi_env_needs_linkage(const struct mpi_env_config *config)
{
    const struct net_config *net_config = config->net_config;

    return net_config->network.count > 0 || net_config->fabric != FABRIC_AUTO ||
           net_config->has_rdma ||
           net_config->ucx_shm_limit != UCX_SHM_LIMIT_NONE ||
           config->low_port || config->needs_loopback ||
           config->container_isolation != CONTAINER_NONE;
}

/* Make PARAMS include the launcher's OWN settings.  Unless it has disabled
 * RDMA, its list of UCX's devices only reflects the hardware, and so does not
 * show that RDMA is unwanted. */
static void params_add_own(struct params *params, struct strv *own,
                           const struct net_config *net_config)
{
    if (!net_config->disable_rdma)
        strv_unsetenv(own, "UCX_NET_DEVICES");
    for (size_t i = 0; i < own->count; i++)
        params_update(params, own->items[i]);
}

struct mpi_env_result mpi_env_apply(struct environment *environment,
                                    const struct mpi_env_config *config)
{
    const struct linkage *linkage = config->linkage;
    struct params *params = params_create(&(struct conf_search){
        .env = environment_common(environment),
        .directory = config->directory,
        .program = config->program,
        .mpi_library = linkage->mpi_library,
        .ucx_library = linkage->ucx_library,
        .has_own_mpi = config->container_isolation != CONTAINER_NONE &&
                       !linkage->is_open_mpi,
    });
    struct situations situations = situations_find(config, params);
    struct mpi_env_result result = {.rdma_use = RDMA_USE_NONE};
    bool may_use_rdma =
        config->net_config->has_rdma && config->requested_fabric != FABRIC_TCP;
    bool is_rdma_only =
        may_use_rdma && mpi_env_rdma_is_only_transport(params, linkage);
    struct strv own = {0};

    rules_apply(environment, &situations, params, &own);
    params_add_own(params, &own, config->net_config);
    if (is_rdma_only)
        result.rdma_use = RDMA_USE_ALWAYS;
    else if (may_use_rdma)
        result.rdma_use = mpi_env_rdma_use(
            params, linkage, config->requested_fabric == FABRIC_UCX);
    result_check_fabric(&result, params, config);
    result.opx_may_fail = opx_may_fail(&situations, params, result.rdma_use);
    strv_release(&own);
    situations_release(&situations);
    params_destroy(params);
    return result;
}
