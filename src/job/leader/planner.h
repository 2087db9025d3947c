/* Plans each world (each MPI_COMM_WORLD) of the job on the allocation, the
 * job's program and spawned worlds alike: maps its ranks to slots, binds them,
 * sends the slots BINDINGS and WORLD, and checks their READY replies.  It keeps
 * a world's plan for as long as the leader needs it. */
#ifndef PCL_JOB_LEADER_PLANNER_H
#define PCL_JOB_LEADER_PLANNER_H

#include <sys/queue.h>

#include "job/leader/allocation.h"
#include "job/leader/leader_logic.h"

/* What is to be started.  The pointers are borrowed for the call. */
struct world_request {
    const struct world_options *options;
    /* For a spawned world, which gets CPUs that the running worlds leave free.
     * Both are NULL for the job's program. */
    const struct spawn_request *spawn;
    const char *parent_sandbox;
};

/* Read-only outside planner.c. */
struct planned_world {
    struct plan *plan;
    struct placement *placement;
    enum rdma_use rdma_use; /* the greatest of the slots' */
    struct findings findings;
    int *unfinished; /* by app: the ranks that have yet to exit */
    int master_fd;   /* keeps the port of --torch free */
    TAILQ_ENTRY(planned_world) entry;
};

struct planner;

/* The result borrows the arguments.  LOGIC says where ranks are running. */
struct planner *planner_create(struct allocation *allocation,
                               const struct leader_logic *logic,
                               const struct slot *slot);
void planner_destroy(struct planner *planner);

/* Plan the next world, and send it to the slots.  Return its number, or -1 with
 * ERROR set if REQUEST cannot be met now. */
int planner_plan(struct planner *planner, const struct world_request *request,
                 struct error *error);

/* Return whether the spawn in REQUEST would fit if the other spawned worlds had
 * ended. */
bool planner_would_fit(const struct planner *planner,
                       const struct world_request *request);

/* Return WORLD, or NULL if it was never planned or has been removed. */
const struct planned_world *planner_find(const struct planner *planner,
                                         int world);
void planner_remove(struct planner *planner, int world);

/* Take in a slot's READY, unless its world has been removed. */
void planner_add_ready(struct planner *planner, const struct ready_msg *ready);

/* Return all findings about WORLD, once every slot is ready.  The result is
 * borrowed. */
const struct findings *planner_check(struct planner *planner, int world);

/* Take in SLOT's APP_EXITED.  Return whether that program has no rank left. */
bool planner_note_app_exit(struct planner *planner, int slot,
                           const struct job_msg *msg);

#endif
