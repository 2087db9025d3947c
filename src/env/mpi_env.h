/* Sets the variables that make each MPI family, NCCL and Gloo start under the
 * launcher, use the job's network and fabric, and work across slots and
 * containers.  rules.c lists them. */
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
    const struct plan *plan;
    const struct plan_slot *slot;         /* one of the plan's */
    struct rank_binding *const *bindings; /* by rank; the slot's are read */
    const struct net_config *net_config;
    const struct rdma *rdma;
    const struct linkage *linkage;
    const char *program; /* its path, or NULL */
    char *const *argv;
    const char *directory; /* the ranks' working directory */
    /* The directory for shared memory files.  The slots of a host that can
     * share memory (an island) all use the same one. */
    const char *shared_memory;
    const char *job_key; /* 32 hex digits, the same in every slot */
    bool keep_going;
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
    /* The ranks may use libfabric's OPX provider, which needs one /dev/shm for
     * the host, and they have several. */
    bool opx_may_fail;
};

/* Return whether the settings depend on config->linkage even for a program that
 * shows no sign of MPI.  The linkage takes a few milliseconds to determine. */
bool mpi_env_needs_linkage(const struct mpi_env_config *config);

/* Set the variables in ENVIRONMENT, and predict whether the ranks use RDMA.
 * This may block. */
struct mpi_env_result mpi_env_apply(struct environment *environment,
                                    const struct mpi_env_config *config);

#endif
