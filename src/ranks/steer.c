#include "ranks/steer.h"

#include <stdlib.h>
#include <string.h>

#include "ranks/mca.h"
#include "ranks/steer_network.h"
#include "ranks/tuner.h"

#define PML "OMPI_MCA_pml"
#define BTL "OMPI_MCA_btl"
#define UCX_RDMA "ib,rc,ud,dc"

static void steer_to_tcp(const struct tuner *tuner,
                         const struct steer_config *config)
{
    const struct addresses *network = &config->wiring->network;
    const char *why = "the job uses TCP";

    if (config->asked_fabric == FABRIC_TCP)
        tuner_choose(tuner, PML, "ob1", why);
    tuner_default(tuner, PML, "ob1", why);
    tuner_exclude(tuner, PML, "ucx,cm", why);
    tuner_exclude(tuner, BTL, "openib,ofi,uct,usnic", why);
    tuner_exclude(tuner, "OMPI_MCA_osc", "ucx", why);
    /* With UCX_TLS=^ib it would still wire up through the port. */
    if (config->rdma->ports.count > 0)
        tuner_default(tuner, "UCX_NET_DEVICES",
                      network->count > 0 ? network->items[0].interface : "lo",
                      why);
    tuner_default(tuner, "FI_PROVIDER", "tcp", why);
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
    if (config->wiring->has_rdma)
        tuner_default(tuner, "I_MPI_OFI_PROVIDER", "mlx", why);
    /* MPICH aborts at the name of a module that it lacks. */
    if (config->linkage->has_ucx)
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
    if (config->wiring->has_rdma || rdma_host_has_slingshot() ||
        tuner_get(tuner, "FI_PROVIDER")[0] ||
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
           (linkage->has_ucx || mca_has_ucx_component(linkage->mpi_library));
}

static void steer_around(const struct tuner *tuner, enum hazard hazard)
{
    char *value = hazard_avoid(hazard, tuner_get(tuner, "UCX_TLS"));

    environment_set(tuner->environment, "UCX_TLS", value,
                    "or UCX fails between the ranks of this host");
    free(value);
}

/* A container has a user namespace, in which no process may look into
 * another's memory or descriptors. */
static void steer_for_containers(const struct tuner *tuner,
                                 enum containment containment)
{
    const char *why = "each rank is in a container";

    tuner_default(tuner, "OMPI_MCA_btl_vader_single_copy_mechanism", "none",
                  why);
    tuner_exclude(tuner, "OMPI_MCA_smsc", "cma", why);
    tuner_default(tuner, "MPIR_CVAR_CH4_CMA_ENABLE", "0", why);
    tuner_default(tuner, "MPIR_CVAR_CH4_XPMEM_ENABLE", "0", why);
    if (containment == CONTAINMENT_LIGHT) {
        tuner_default(tuner, "UCX_POSIX_USE_PROC_LINK", "n", why);
        tuner_exclude(tuner, "UCX_TLS", "cma", why);
        return;
    }
    tuner_exclude(tuner, BTL, "sm,vader,smcuda", why);
    tuner_exclude(tuner, "OMPI_MCA_osc", "sm", why);
    steer_around(tuner, HAZARD_SHARED_MEMORY);
    tuner_default(tuner, "MPIR_CVAR_NOLOCAL", "1", why);
}

static bool open_mpi_keeps_off_rdma(const struct tuner *tuner,
                                    const struct linkage *linkage)
{
    if (strcmp(tuner_get(tuner, PML), "ob1") == 0)
        return !tuner_demands(tuner, BTL, "openib,uct,ofi");
    /* As Debian ships it. */
    return linkage->is_open_mpi && !tuner_allows(tuner, PML, "ucx") &&
           !tuner_allows(tuner, "OMPI_MCA_mtl", "ofi,psm") &&
           !tuner_allows(tuner, BTL, "openib") &&
           !tuner_allows(tuner, BTL, "ofi");
}

static bool settings_rule_out_rdma(const struct tuner *tuner,
                                   const struct linkage *linkage)
{
    const char *devices = tuner_get(tuner, "UCX_NET_DEVICES");
    bool is_mpich = linkage->mpi_library && !linkage->is_open_mpi;

    if (!is_mpich && open_mpi_keeps_off_rdma(tuner, linkage))
        return true;
    return !tuner_allows(tuner, "UCX_TLS", UCX_RDMA) ||
           (devices[0] && !strchr(devices, ':') &&
            strcmp(devices, "all") != 0) ||
           (tuner_demands(tuner, "FI_PROVIDER", "tcp,sockets,net") &&
            !tuner_demands(tuner, PML, "ucx") && !linkage->has_ucx);
}

static enum appetite settings_appetite(const struct tuner *tuner,
                                       const struct steer_config *config)
{
    bool names_rdma = tuner_demands(tuner, "UCX_TLS", UCX_RDMA);

    if (config->asked_fabric == FABRIC_TCP ||
        settings_rule_out_rdma(tuner, config->linkage))
        return APPETITE_NONE;
    if (names_rdma && !tuner_demands(tuner, "UCX_TLS", "sm,shm,mm,posix,sysv"))
        return APPETITE_ALWAYS;
    return names_rdma || config->asked_fabric != FABRIC_AUTO ||
                   config->linkage->mpi_library ||
                   tuner_demands(tuner, PML, "ucx")
               ? APPETITE_BETWEEN_NODES
               : APPETITE_UNKNOWN;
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
    result->cure = "--fabric ucx asks for UCX, and --fabric tcp accepts it";
    if (tuner_is_from_file(tuner, PML) && !tuner_allows(tuner, PML, "ucx")) {
        result->doubt = "there are HCAs, but Open MPI's configuration file "
                        "keeps it off UCX, so it may fall back to TCP";
    } else if (result->appetite == APPETITE_NONE) {
        return;
    } else if (!open_mpi_can_use_ucx(tuner, config->linkage)) {
        result->doubt = "there are HCAs, but this Open MPI has no UCX, so it "
                        "may fall back to TCP";
        result->cure = "use one that was built with UCX, or --fabric ofi";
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

    if (linkage->is_open_mpi && !tuner_allows(tuner, PML, pmls[asked])) {
        result->doubt = "--fabric gives way to the pml that a variable or a "
                        "configuration file of Open MPI chooses";
        result->cure = "remove that, or set OMPI_MCA_pml";
    } else if (!linkage->is_open_mpi && asked != FABRIC_TCP &&
               linkage->has_ucx != linkage->has_libfabric &&
               linkage->has_ucx != (asked == FABRIC_UCX)) {
        result->doubt = "--fabric has no effect, since this MPI was built for "
                        "the other of UCX and OFI";
        result->cure = "use another build, or leave the option out";
    }
}

static void steer_fabric(const struct tuner *tuner,
                         const struct steer_config *config)
{
    enum fabric fabric = config->wiring->fabric;

    if (fabric == FABRIC_TCP)
        steer_to_tcp(tuner, config);
    else if (fabric == FABRIC_UCX)
        steer_to_ucx(tuner, config);
    else if (fabric == FABRIC_OFI)
        steer_to_ofi(tuner, config);
    else if (config->wiring->has_rdma && rdma_is_for_ucx(config->rdma) &&
             open_mpi_can_use_ucx(tuner, config->linkage))
        steer_off_rival_btls(tuner);
}

bool steer_is_needless(const struct steer_config *config)
{
    const struct wiring *wiring = config->wiring;

    return wiring->network.count == 0 && wiring->fabric == FABRIC_AUTO &&
           !wiring->has_rdma && wiring->hazard == HAZARD_NONE &&
           !config->low_port && config->containment == CONTAINMENT_NONE;
}

struct steer_result steer(struct environment *environment,
                          const struct steer_config *config)
{
    struct tuner tuner = tuner_open(environment, config->linkage->mpi_library,
                                    config->directory);
    struct steer_result result = {0};

    steer_fabric(&tuner, config);
    result.appetite = settings_appetite(&tuner, config);
    if (config->asked_fabric != FABRIC_AUTO)
        result_doubt_asked(&result, &tuner, config);
    else if (config->wiring->has_rdma &&
             config->wiring->fabric == FABRIC_AUTO &&
             config->linkage->is_open_mpi && rdma_is_for_ucx(config->rdma))
        result_doubt_auto(&result, &tuner, config);
    steer_network(&tuner, config);
    if (config->containment != CONTAINMENT_NONE)
        steer_for_containers(&tuner, config->containment);
    if (config->wiring->hazard != HAZARD_NONE)
        steer_around(&tuner, config->wiring->hazard);
    tuner_close(&tuner);
    return result;
}
