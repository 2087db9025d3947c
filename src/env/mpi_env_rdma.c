#include "env/mpi_env_rdma.h"

#include <string.h>

#define PML "OMPI_MCA_pml"
#define BTL "OMPI_MCA_btl"
#define UCX_RDMA "ib,rc,ud,dc"
#define OFI_SOCKETS "tcp,sockets,net,udp,shm"

/* What MPI will send through. */
enum stack { STACK_EITHER, STACK_UCX, STACK_OFI, STACK_VERBS, STACK_SOCKETS };

static bool tuner_is(const struct tuner *tuner, const char *name,
                     const char *value)
{
    return strcmp(tuner_get(tuner, name), value) == 0;
}

static enum stack stack_of_open_mpi(const struct tuner *tuner)
{
    bool has_ucx = tuner_allows(tuner, PML, "ucx");
    bool has_ofi = tuner_allows(tuner, PML, "cm") &&
                   tuner_allows(tuner, "OMPI_MCA_mtl", "ofi,psm");

    if (has_ucx != has_ofi)
        return has_ucx ? STACK_UCX : STACK_OFI;
    if (has_ucx)
        return STACK_EITHER;
    return tuner_demands(tuner, BTL, "openib,uct,ofi") ? STACK_VERBS
                                                       : STACK_SOCKETS;
}

static enum stack stack_of_mpich(const struct tuner *tuner,
                                 const struct linkage *linkage)
{
    if (tuner_is(tuner, "MPIR_CVAR_CH4_NETMOD", "ofi"))
        return STACK_OFI;
    if (linkage->ucx_library)
        return STACK_UCX;
    /* Intel MPI loads libfabric only when it runs. */
    if (linkage->has_libfabric || tuner_get(tuner, "I_MPI_ROOT")[0])
        return STACK_OFI;
    return linkage->has_verbs ? STACK_VERBS : STACK_SOCKETS;
}

static enum stack stack_of(const struct tuner *tuner,
                           const struct linkage *linkage)
{
    if (linkage->mpi_library && !linkage->is_open_mpi)
        return stack_of_mpich(tuner, linkage);
    return linkage->is_open_mpi || !tuner_is_from_file(tuner, PML)
               ? stack_of_open_mpi(tuner)
               : STACK_EITHER;
}

static bool ucx_has_rdma(const struct tuner *tuner)
{
    const char *devices = tuner_get(tuner, "UCX_NET_DEVICES");

    return tuner_allows(tuner, "UCX_TLS", UCX_RDMA) &&
           (tuner_allows(tuner, "UCX_TLS", "rc,ib") ||
            tuner_allows(tuner, "UCX_TLS", "ud,dc")) &&
           (!devices[0] || strchr(devices, ':') || strcmp(devices, "all") == 0);
}

static bool ofi_has_rdma(const struct tuner *tuner)
{
    return !tuner_demands(tuner, "FI_PROVIDER", OFI_SOCKETS) &&
           !tuner_demands(tuner, "I_MPI_OFI_PROVIDER", OFI_SOCKETS) &&
           !tuner_demands(tuner, "OMPI_MCA_mtl_ofi_provider_include",
                          OFI_SOCKETS);
}

bool mpi_env_rdma_is_only_transport(const struct tuner *tuner)
{
    return tuner_demands(tuner, "UCX_TLS", UCX_RDMA) &&
           !tuner_demands(tuner, "UCX_TLS", "sm,shm,mm,posix,sysv") &&
           ucx_has_rdma(tuner) &&
           (tuner_is_from_file(tuner, PML) || tuner_allows(tuner, PML, "ucx"));
}

enum rdma_use mpi_env_rdma_use(const struct tuner *tuner,
                               const struct linkage *linkage, bool is_asked)
{
    enum stack stack = stack_of(tuner, linkage);
    bool by_ucx = stack == STACK_UCX || stack == STACK_EITHER;
    bool by_ofi = stack == STACK_OFI || stack == STACK_EITHER;

    if (stack == STACK_SOCKETS || (by_ucx && !ucx_has_rdma(tuner)) ||
        (by_ofi && !ofi_has_rdma(tuner)))
        return RDMA_USE_NONE;
    return linkage->mpi_library || is_asked ||
                   tuner_demands(tuner, PML, "ucx,cm") ||
                   tuner_demands(tuner, "UCX_TLS", UCX_RDMA)
               ? RDMA_USE_BETWEEN_NODES
               : RDMA_USE_UNKNOWN;
}
