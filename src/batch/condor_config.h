/* Reads the settings of the execute host's HTCondor configuration.  All
 * functions block. */
#ifndef PCL_BATCH_CONDOR_CONFIG_H
#define PCL_BATCH_CONDOR_CONFIG_H

#include "batch/slot.h"

/* Set SLOT's TCP port range and excluded interfaces. */
void condor_config_read_network(struct slot *slot);

/* Return OPENMPI_INSTALL_PATH, which the caller frees, or NULL. */
char *condor_config_find_mpi(void);

#endif
