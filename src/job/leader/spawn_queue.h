/* Serves spawn requests (MPI_Comm_spawn) in slot 0, one at a time: finds free
 * CPUs, has every slot prepare the new world, and hands it to the world
 * monitor.  A request that fails is reported, and does not fail the job. */
#ifndef PCL_JOB_LEADER_SPAWN_QUEUE_H
#define PCL_JOB_LEADER_SPAWN_QUEUE_H

#include "job/leader/world_monitor.h"

struct spawn_queue;

/* All pointers are borrowed, and must outlive the queue. */
struct spawn_queue_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct world_monitor *world_monitor;
    struct report *report;
};

/* Create the queue as the first world starts.  It serves RPC_SPAWN until it is
 * destroyed, which fails any requests that remain. */
struct spawn_queue *spawn_queue_create(const struct spawn_queue_config *config);
void spawn_queue_destroy(struct spawn_queue *queue);

/* Handle SLOT's WORLD_READY. */
void spawn_queue_on_world_ready(struct spawn_queue *queue, int slot,
                                const struct fault *fault);

/* Retry a waiting request, because ranks have exited and freed their CPUs. */
void spawn_queue_note_free_cpus(struct spawn_queue *queue);

#endif
