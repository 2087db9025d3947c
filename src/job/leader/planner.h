/* Plans each world (each MPI_COMM_WORLD) of the job on the allocation, the
 * job's program, steps and spawned worlds alike: maps its ranks to slots, binds
 * them, sends the slots BINDINGS and WORLD, and checks their READY replies.  It
 * keeps a world's plan for as long as the leader needs it. */
#ifndef PCL_JOB_LEADER_PLANNER_H
#define PCL_JOB_LEADER_PLANNER_H

#include <sys/queue.h>

#include "job/leader/allocation.h"
#include "job/proto/step_request.h"
#include "plan/step_share.h"

/* What is to be started.  The pointers are borrowed for the call. */
struct world_request {
    const struct world_options *options;
    /* For a spawned world, which gets CPUs that the running worlds leave free.
     */
    const struct spawn_request *spawn;
    const char *parent_sandbox;
    /* For a step's first world, which does too. */
    const struct step_request *step;
    bool is_script; /* the world stands for a job script, and holds no CPU */
};

/* Read-only outside planner.c. */
struct planned_world {
    struct plan *plan;
    struct placement *placement;
    int step;
    struct step_share *share; /* in a step's first world */
    bool *holds_cpus;         /* by slot */
    struct message *message;  /* its WORLD, until that is sent */
    struct net_config master; /* for --torch */
    enum rdma_use rdma_use;   /* the greatest of the slots' */
    struct findings findings;
    int *unfinished; /* by app: the ranks that have yet to exit */
    int master_fd;   /* keeps the port of --torch free */
    TAILQ_ENTRY(planned_world) entry;
};

struct planner;

/* The result borrows the arguments. */
struct planner *planner_create(struct allocation *allocation,
                               const struct slot *slot);
void planner_destroy(struct planner *planner);

/* Plan the next world, which holds its CPUs from now on.  Return its number, or
 * -1 with ERROR set if REQUEST cannot be met now.  For a step, ERROR's status
 * is then 0 if it is only to wait. */
int planner_plan(struct planner *planner, const struct world_request *request,
                 struct error *error);

/* Send WORLD to the slots. */
void planner_send(struct planner *planner, int world);

/* Return whether the spawn in REQUEST would fit if the other spawned worlds had
 * ended. */
bool planner_would_fit(const struct planner *planner,
                       const struct world_request *request);

/* Return 0, or -1 with ERROR set if STEP can never fit. */
int planner_check_step(const struct planner *planner,
                       const struct step_request *step, struct error *error);

/* Return WORLD, or NULL if it was never planned or has been removed. */
const struct planned_world *planner_find(const struct planner *planner,
                                         int world);
void planner_remove(struct planner *planner, int world);

/* Return the oldest world, from which the entries lead to the others, or NULL.
 */
const struct planned_world *planner_first(const struct planner *planner);

/* Return the newest world of STEP, or -1 if it has none. */
int planner_last_of_step(const struct planner *planner, int step);

/* Take in SLOT's RANKS_EXITED.  Return whether that has freed any CPU. */
bool planner_note_exit(struct planner *planner, int slot, int world);

/* Take in a slot's READY, unless its world has been removed. */
void planner_add_ready(struct planner *planner, const struct ready_msg *ready);

/* Return all findings about WORLD, once every slot is ready.  The result is
 * borrowed. */
const struct findings *planner_check(struct planner *planner, int world);

/* Take in SLOT's APP_EXITED.  Return whether that program has no rank left. */
bool planner_note_app_exit(struct planner *planner, int slot,
                           const struct job_msg *msg);

#endif
