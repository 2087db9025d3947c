/* Ask UCX itself what it can do here.  It is loaded in a child, since it hooks
 * the allocator, catches signals and can crash or hang on a sick device. */
#ifndef PCL_HOST_UCX_PROBE_H
#define PCL_HOST_UCX_PROBE_H

#include <stdbool.h>

#include "base/strv.h"

struct event_base;
struct ucx_probe;

/* What is known so far.  The strings are NULL until then. */
struct ucx_result {
    bool is_absent;
    char *version;
    struct strv transports; /* "rc_verbs/mlx5_0:1", of those for networks */
    bool is_listed;         /* they are all there */
    char *address;          /* of a worker, with registered memory */
    bool is_connected;
    char *failure; /* with UCX's own first complaint, if it made one */
    bool is_finished;
};

/* The result has grown.  It must not destroy the probe. */
typedef void (*ucx_probe_f)(const struct ucx_result *result, void *arg);

/* List the transports that can be opened with ENV, and if CREATES_WORKER go on
 * to make a worker, which lives until the probe is destroyed.  LIBRARY is a
 * path, or NULL to search. */
struct ucx_probe *ucx_probe_create(struct event_base *loop, char *const *env,
                                   const char *library, bool creates_worker,
                                   ucx_probe_f callback, void *arg);
void ucx_probe_destroy(struct ucx_probe *probe);

/* Send a message to the worker of another probe, at ADDRESS. */
void ucx_probe_connect(const struct ucx_probe *probe, const char *address);

bool ucx_result_has_rdma(const struct ucx_result *result);

#endif
