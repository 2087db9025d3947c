/* Shortens MPI's start-up by disabling the components of Open MPI, UCX and
 * hwloc that search for hardware which no host of the job has. */
#ifndef PCL_ENV_MPI_ENV_PRUNE_H
#define PCL_ENV_MPI_ENV_PRUNE_H

#include "env/mpi_env.h"
#include "env/params.h"

/* Call this before choosing the fabric, while the transport settings are still
 * only the user's or the site's. */
void mpi_env_prune(const struct params *params,
                   const struct mpi_env_config *config);

#endif
