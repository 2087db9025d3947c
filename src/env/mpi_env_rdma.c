#include "env/mpi_env_rdma.h"

#include <string.h>

#include "env/situation.h"

#define PML "OMPI_MCA_pml"
#define BTL "OMPI_MCA_btl"
#define UCX_RDMA "ib,rc,ud,dc"
#define OFI_SOCKETS "tcp,sockets,net,udp,shm"

/* The communication library that MPI will use.  STACK_EITHER is UCX or OFI. */
enum stack { STACK_EITHER, STACK_UCX, STACK_OFI, STACK_VERBS, STACK_SOCKETS };

static bool params_equals(struct params *params, const char *name,
                          const char *value)
{
    return strcmp(params_get(params, name), value) == 0;
}

static enum stack stack_of_open_mpi(struct params *params)
{
    bool has_ucx = params_allows(params, PML, "ucx");
    bool has_ofi = params_allows(params, PML, "cm") &&
                   params_allows(params, "OMPI_MCA_mtl", "ofi,psm");

    if (has_ucx != has_ofi)
        return has_ucx ? STACK_UCX : STACK_OFI;
    if (has_ucx)
        return STACK_EITHER;
    return params_lists(params, BTL, "openib,uct,ofi") ? STACK_VERBS
                                                       : STACK_SOCKETS;
}

static enum stack stack_of_mpich(struct params *params,
                                 const struct linkage *linkage)
{
    if (params_equals(params, "MPIR_CVAR_CH4_NETMOD", "ofi"))
        return STACK_OFI;
    if (linkage->ucx_library)
        return STACK_UCX;
    /* Intel MPI loads libfabric at run time, so its linkage does not show
     * it. */
    if (linkage->has_libfabric || params_get(params, "I_MPI_ROOT")[0])
        return STACK_OFI;
    return linkage->has_verbs ? STACK_VERBS : STACK_SOCKETS;
}

static enum stack stack_of(struct params *params, const struct linkage *linkage)
{
    if (linkage->mpi_library && !linkage->is_open_mpi)
        return stack_of_mpich(params, linkage);
    return linkage->is_open_mpi || !params_is_from_file(params, PML)
               ? stack_of_open_mpi(params)
               : STACK_EITHER;
}

static bool ucx_has_rdma(struct params *params)
{
    const char *devices = params_get(params, "UCX_NET_DEVICES");

    return params_allows(params, "UCX_TLS", UCX_RDMA) &&
           (params_allows(params, "UCX_TLS", "rc,ib") ||
            params_allows(params, "UCX_TLS", "ud,dc")) &&
           (!devices[0] || strchr(devices, ':') || strcmp(devices, "all") == 0);
}

static bool ofi_has_rdma(struct params *params)
{
    return !params_lists(params, "FI_PROVIDER", OFI_SOCKETS) &&
           !params_lists(params, "I_MPI_OFI_PROVIDER", OFI_SOCKETS) &&
           !params_lists(params, "OMPI_MCA_mtl_ofi_provider_include",
                         OFI_SOCKETS);
}

/* A site's file holds for every job, so it says nothing of this program. */
static bool job_lists(struct params *params, const char *name,
                      const char *words)
{
    return params_lists(params, name, words) &&
           !params_is_from_file(params, name);
}

bool mpi_env_rdma_is_only_transport(struct params *params,
                                    const struct linkage *linkage)
{
    bool loads_ucx = linkage->is_open_mpi
                         ? open_mpi_can_use_ucx(params, linkage)
                         : linkage->ucx_library != NULL;

    if (!loads_ucx && !job_lists(params, "UCX_TLS", UCX_RDMA))
        return false;
    return params_lists(params, "UCX_TLS", UCX_RDMA) &&
           !params_lists(params, "UCX_TLS", "sm,shm,mm,posix,sysv") &&
           ucx_has_rdma(params) &&
           (params_is_from_file(params, PML) ||
            params_allows(params, PML, "ucx"));
}

enum rdma_use mpi_env_rdma_use(struct params *params,
                               const struct linkage *linkage, bool asks_for_ucx)
{
    enum stack stack = stack_of(params, linkage);
    bool by_ucx = stack == STACK_UCX || stack == STACK_EITHER;
    bool by_ofi = stack == STACK_OFI || stack == STACK_EITHER;

    if (stack == STACK_SOCKETS || (by_ucx && !ucx_has_rdma(params)) ||
        (by_ofi && !ofi_has_rdma(params)))
        return RDMA_USE_NONE;
    /* Only UCX is known to fail under a low memlock limit. */
    bool is_sure = linkage->is_open_mpi
                       ? open_mpi_can_use_ucx(params, linkage)
                       : linkage->mpi_library && stack == STACK_UCX;
    return is_sure || asks_for_ucx || job_lists(params, PML, "ucx") ||
                   job_lists(params, "UCX_TLS", UCX_RDMA)
               ? RDMA_USE_BETWEEN_NODES
               : RDMA_USE_UNKNOWN;
}
