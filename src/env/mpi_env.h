/* The variables that bring each MPI family, NCCL and Gloo up on the job's
 * network and fabric, and in a rank's container.  docs/fabrics.md lists them.
 */
#ifndef PCL_ENV_MPI_ENV_H
#define PCL_ENV_MPI_ENV_H

#include "env/environment.h"
#include "host/rdma.h"
#include "plan/net_config.h"
#include "plan/plan.h"
#include "task/container.h"
#include "task/ldd.h"

/* All of it is borrowed. */
struct mpi_env_config {
    const struct plan_slot *slot;
    const struct net_config *net_config;
    const struct rdma *rdma;
    const struct linkage *linkage;
    char *const *argv;
    const char *directory; /* where the ranks start */
    enum fabric asked_fabric;
    bool is_network_asked;
    bool needs_loopback; /* there is no other interface */
    int low_port;        /* or 0 */
    int high_port;
    enum container_isolation container_isolation;
};

struct mpi_env_result {
    enum rdma_use rdma_use;
    /* Why MPI may not use the fabric that it could or was asked to, and the
     * cure; or NULL.  Constants. */
    const char *warning;
    const char *hint;
};

/* Is there nothing to do, unless the program uses MPI?  It does not look at the
 * linkage, which takes a few milliseconds to find. */
bool mpi_env_is_unneeded(const struct mpi_env_config *config);

struct mpi_env_result mpi_env_apply(struct environment *environment,
                                    const struct mpi_env_config *config);

#endif
