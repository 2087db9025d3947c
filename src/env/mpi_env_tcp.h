/* The part of steer.c that is about TCP's interface and ports. */
#ifndef PCL_ENV_MPI_ENV_TCP_H
#define PCL_ENV_MPI_ENV_TCP_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Does even a job on one host need steering here, whatever its program? */
bool mpi_env_tcp_has_ipv6(void);

void mpi_env_tcp_apply(const struct params *params,
                       const struct mpi_env_config *config);

#endif
