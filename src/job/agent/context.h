/* What one slot's launcher has that all of its worlds use. */
#ifndef PCL_JOB_AGENT_CONTEXT_H
#define PCL_JOB_AGENT_CONTEXT_H

#include "batch/slot.h"
#include "job/agent/discovery.h"
#include "job/agent/output.h"
#include "job/proto/world_spec.h"
#include "task/watchdog.h"

/* All of it is borrowed, and must outlive those who are given it. */
struct agent_context {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    const struct slot *slot;
    const struct world_spec *spec; /* the first world's */
    struct session_dir *session_dir;
    struct discovery *discovery;
    const struct watchdog *watchdog;
    struct output *output;
    /* What the caller waits for may have become true. */
    void (*progressed)(void *arg);
    void *arg;
};

#endif
