/* The part of steer.c that spares MPI the search for what no host has. */
#ifndef PCL_ENV_MPI_ENV_PRUNE_H
#define PCL_ENV_MPI_ENV_PRUNE_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Call it first, while all settings are the user's or the site's. */
void steer_trim(const struct tuner *tuner, const struct steer_config *config);

#endif
