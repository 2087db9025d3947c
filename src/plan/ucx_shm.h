/* UCX decides by itself who its neighbours are, and fails where it then cannot
 * share memory with one. */
#ifndef PCL_PLAN_UCX_SHM_H
#define PCL_PLAN_UCX_SHM_H

/* Which of its transports would pick a peer that they cannot reach. */
enum hazard {
    HAZARD_NONE,
    HAZARD_SYSV,          /* another PID namespace */
    HAZARD_SHARED_MEMORY, /* a process that we may not look into */
};

/* The UCX_TLS that avoids HAZARD, which is one, and is as near as can be to
 * TRANSPORTS, which may be empty.  The caller frees it. */
char *hazard_avoid(enum hazard hazard, const char *transports);

#endif
