/* UCX decides by itself who its neighbours are, and fails where it then cannot
 * share memory with one. */
#ifndef PCL_PLAN_UCX_SHM_H
#define PCL_PLAN_UCX_SHM_H

/* Which of its transports would pick a peer that they cannot reach. */
enum ucx_shm_limit {
    UCX_SHM_LIMIT_NONE,
    UCX_SHM_LIMIT_SYSV,          /* another PID namespace */
    UCX_SHM_LIMIT_SHARED_MEMORY, /* a process that we may not look into */
};

/* The UCX_TLS that avoids UCX_SHM_LIMIT, which is one, and is as near as can be
 * to TRANSPORTS, which may be empty.  The caller frees it. */
char *ucx_shm_limit_apply(enum ucx_shm_limit ucx_shm_limit,
                          const char *transports);

#endif
