/* Finds out from UCX which network transports work on this host, and can test a
 * connection to another host.  UCX is loaded in a child process, because it
 * hooks the allocator, catches signals, and can crash or hang on a faulty
 * device. */
#ifndef PCL_HOST_UCX_PROBE_H
#define PCL_HOST_UCX_PROBE_H

#include <stdbool.h>

#include "base/strv.h"
#include "host/rdma.h"

struct event_base;
struct ucx_probe;

/* What the probe has found so far.  A string is NULL until it is known. */
struct ucx_result {
    /* UCX is not installed, or the launcher was built without it. */
    bool is_absent;
    char *version;
    struct strv transports; /* network transports: "rc_verbs/mlx5_0:1" */
    bool is_listed;         /* TRANSPORTS is complete */
    char *address;          /* of the worker, once it has registered memory */
    bool is_connected;
    char *failure; /* includes UCX's first error message, if any */
    bool is_finished;
};

/* Called for each line of the child's output, and when the child ends.  The
 * callback must not destroy the probe. */
typedef void (*ucx_probe_f)(const struct ucx_result *result, void *arg);

/* Start a probe that lists the transports that UCX can open in the environment
 * ENV.  If CREATES_WORKER is set, the probe then creates a UCX worker, which
 * lives until the caller destroys the probe.  LIBRARY is the path of libucp, or
 * NULL to search for it.  Failures are reported through CALLBACK. */
struct ucx_probe *ucx_probe_create(struct event_base *loop, char *const *env,
                                   const char *library, bool creates_worker,
                                   ucx_probe_f callback, void *arg);
void ucx_probe_destroy(struct ucx_probe *probe);

/* Send a test message to another probe's worker, at ADDRESS. */
void ucx_probe_connect(const struct ucx_probe *probe, const char *address);

/* Record in RDMA which of its ports the finished RESULT lacks.  If it lacks all
 * of them, that says more about this UCX than about the ports, so only the
 * host's state changes. */
void ucx_result_apply(const struct ucx_result *result, struct rdma *rdma);

#endif
