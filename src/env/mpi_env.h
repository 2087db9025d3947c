/* Sets the variables that make each MPI family, NCCL and Gloo use the job's
 * network and fabric, and work inside a rank's container. docs/fabrics.md lists
 * them. */
#ifndef PCL_ENV_MPI_ENV_H
#define PCL_ENV_MPI_ENV_H

#include "env/environment.h"
#include "host/rdma.h"
#include "plan/net_config.h"
#include "plan/plan.h"
#include "task/container.h"
#include "task/ldd.h"

/* The pointers are borrowed. */
struct mpi_env_config {
    const struct plan_slot *slot;
    const struct net_config *net_config;
    const struct rdma *rdma;
    const struct linkage *linkage;
    char *const *argv;
    const char *directory; /* the ranks' working directory */
    enum fabric requested_fabric;
    bool has_network_option;
    bool needs_loopback; /* the host has no other interface */
    int low_port;        /* 0 if any port may be used */
    int high_port;
    enum container_isolation container_isolation;
};

struct mpi_env_result {
    enum rdma_use rdma_use;
    /* Why MPI may not use the available or requested fabric, and how to fix
     * that.  Both are string constants; the hint applies only if the warning is
     * not NULL. */
    const char *warning;
    const char *hint;
};

/* Return whether mpi_env_apply() can be skipped for a program that does not use
 * MPI.  This does not read config->linkage, which takes a few milliseconds to
 * determine. */
bool mpi_env_is_unneeded(const struct mpi_env_config *config);

/* Set the variables in ENVIRONMENT, and predict whether the ranks use RDMA. */
struct mpi_env_result mpi_env_apply(struct environment *environment,
                                    const struct mpi_env_config *config);

#endif
