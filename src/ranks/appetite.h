/* Would ranks with these settings use RDMA?  A job is refused for the answer,
 * so any sign that the user wants TCP is believed.  Private to src/ranks. */
#ifndef PCL_RANKS_APPETITE_H
#define PCL_RANKS_APPETITE_H

#include "plan/net_config.h"
#include "ranks/tuner.h"
#include "task/ldd.h"

/* Has the user left UCX nothing but RDMA?  Ask before steering. */
bool mpi_env_rdma_is_only_transport(const struct tuner *tuner);

/* Ask after steering.  IS_ASKED if --fabric names UCX or OFI. */
enum rdma_use mpi_env_rdma_use(const struct tuner *tuner,
                               const struct linkage *linkage, bool is_asked);

#endif
