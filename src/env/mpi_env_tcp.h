/* Sets the variables that select the TCP interface and port range of each MPI
 * family, NCCL and Gloo.  Private to src/env. */
#ifndef PCL_ENV_MPI_ENV_TCP_H
#define PCL_ENV_MPI_ENV_TCP_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Return whether this host has an IPv6 address.  If so, even a job on one host
 * needs mpi_env_tcp_apply(), whatever its program. */
bool mpi_env_tcp_has_ipv6(void);

void mpi_env_tcp_apply(const struct params *params,
                       const struct mpi_env_config *config);

#endif
