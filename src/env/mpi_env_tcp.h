/* The part of steer.c that is about TCP's interface and ports. */
#ifndef PCL_ENV_MPI_ENV_TCP_H
#define PCL_ENV_MPI_ENV_TCP_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Does even a job on one host need steering here, whatever its program? */
bool steer_network_has_v6(void);

void steer_network(const struct tuner *tuner,
                   const struct steer_config *config);

#endif
