/* Computes a value of UCX_TLS that avoids unusable shared-memory transports.
 * UCX decides by itself which peers are local, and fails if it then cannot
 * share memory with one, as between isolated slots of one host. */
#ifndef PCL_PLAN_UCX_SHM_H
#define PCL_PLAN_UCX_SHM_H

/* The transports to disable, because they would be chosen for a peer that they
 * cannot reach. */
enum ucx_shm_limit {
    UCX_SHM_LIMIT_NONE,
    UCX_SHM_LIMIT_SYSV,          /* sysv: a peer has another PID namespace */
    UCX_SHM_LIMIT_SHARED_MEMORY, /* all: a peer's memory is inaccessible */
};

/* Return a value of UCX_TLS that is as close as possible to TRANSPORTS, which
 * may be empty, without the transports that LIMIT disables.  LIMIT must not be
 * UCX_SHM_LIMIT_NONE.  The caller frees the result. */
char *ucx_shm_limit_apply(enum ucx_shm_limit limit, const char *transports);

#endif
