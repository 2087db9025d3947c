/* Serves the spawn requests of a job's or a step's ranks at slot 0, one at a
 * time: has the planner plan each new world, and replies once it has started or
 * been refused.  A spawn that fails is explained to the user, and is no failure
 * of the job. */
#ifndef PCL_JOB_LEADER_SPAWN_QUEUE_H
#define PCL_JOB_LEADER_SPAWN_QUEUE_H

#include "exchange/rpc.h"
#include "job/leader/planner.h"
#include "job/leader/report.h"

struct spawn_queue;

/* All pointers are borrowed, and must outlive the queue. */
struct spawn_queue_config {
    struct event_base *loop;
    struct rpc *rpc;
    struct planner *planner;
    struct report *report;
    int main_world;
    const struct world_options *options; /* of that world */
    /* WORLD has been planned, and is to be sent to the slots.  IS_AWAITED is
     * true if its parent waits for it to call MPI_Init. */
    void (*planned)(int world, bool is_awaited, void *arg);
    void *arg;
};

/* The main world must have been planned. */
struct spawn_queue *spawn_queue_create(const struct spawn_queue_config *config);
void spawn_queue_destroy(struct spawn_queue *queue);

/* Serve the RPC_SPAWN with ID.  This takes over the members of SPAWN, whose
 * parent must be a rank that the planner knows. */
void spawn_queue_put(struct spawn_queue *queue, struct rpc_id id,
                     struct spawn_request spawn);

/* The world that was planned last has started, or is refused for ERROR. */
void spawn_queue_note_started(struct spawn_queue *queue);
void spawn_queue_refuse(struct spawn_queue *queue, const struct error *error);

/* Ranks have exited, so a request that is waiting for CPUs may fit now. */
void spawn_queue_note_free_cpus(struct spawn_queue *queue);

#endif
