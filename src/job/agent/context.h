/* The objects of one launcher that all of its worlds share.  A world is one
 * MPI_COMM_WORLD: the job's program, a step, or one that those spawn. */
#ifndef PCL_JOB_AGENT_CONTEXT_H
#define PCL_JOB_AGENT_CONTEXT_H

#include "base/worker.h"
#include "exchange/rpc.h"
#include "job/agent/agent_logic.h"
#include "job/agent/discovery.h"
#include "job/agent/output.h"
#include "sync/file_sync.h"
#include "task/session_dir.h"
#include "task/watchdog.h"

/* All pointers are borrowed, and must outlive every user of the context. */
struct agent_context {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    const struct config *config;
    const struct slot *slot;
    const struct job_spec *job;
    struct worker *worker;
    struct strv *loader_cache; /* see struct ldd_query; for the worker alone */
    struct session_dir *session_dir;
    struct discovery *discovery;
    const struct watchdog *watchdog;
    struct output *output;               /* from the first WORLD on */
    struct supervisor *supervisor;       /* from the ALLOCATION on */
    struct usage_monitor *usage_monitor; /* likewise */
    int poll_factor; /* likewise; see job_spec_poll_factor() */
    /* Called when a condition that the agent waits for may have become true. */
    void (*progressed)(void *arg);
    /* Post an event to the state machine of its world's step. */
    void (*post)(const struct agent_event *event, void *arg);
    void *arg;
};

#endif
