/* The part of steer.c that spares MPI the search for what no host has. */
#ifndef PCL_ENV_MPI_ENV_PRUNE_H
#define PCL_ENV_MPI_ENV_PRUNE_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Call it first, while all settings are the user's or the site's. */
void mpi_env_prune(const struct params *params,
                   const struct mpi_env_config *config);

#endif
