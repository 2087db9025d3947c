/* Predicts from their settings whether the ranks would use RDMA.  The launcher
 * may refuse a job because of the result, so any sign that the user wants TCP
 * counts as "no".  Private to src/env. */
#ifndef PCL_ENV_MPI_ENV_RDMA_H
#define PCL_ENV_MPI_ENV_RDMA_H

#include "env/params.h"
#include "plan/net_config.h"
#include "task/ldd.h"

/* Return whether the user's settings allow UCX to use RDMA but not shared
 * memory.  Call this before the launcher adds its own settings. */
bool mpi_env_rdma_is_only_transport(struct params *params,
                                    const struct linkage *linkage);

/* Predict the use of RDMA.  Call this after the launcher has added its fabric
 * settings.  ASKS_FOR_UCX is true with --fabric ucx. */
enum rdma_use mpi_env_rdma_use(struct params *params,
                               const struct linkage *linkage,
                               bool asks_for_ucx);

#endif
