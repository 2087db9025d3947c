/* Would ranks with these settings use RDMA?  A job is refused for the answer,
 * so any sign that the user wants TCP is believed.  Private to src/ranks. */
#ifndef PCL_ENV_MPI_ENV_RDMA_H
#define PCL_ENV_MPI_ENV_RDMA_H

#include "env/params.h"
#include "plan/net_config.h"
#include "task/ldd.h"

/* Has the user left UCX nothing but RDMA?  Ask before steering. */
bool mpi_env_rdma_is_only_transport(const struct params *params);

/* Ask after steering.  IS_ASKED if --fabric names UCX or OFI. */
enum rdma_use mpi_env_rdma_use(const struct params *params,
                               const struct linkage *linkage, bool is_asked);

#endif
