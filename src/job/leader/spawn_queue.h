/* The lead's way from a rank's wish for a new world to its start, one wish at a
 * time: find room, have every slot prepare, and hand it to the ledger.  A wish
 * that fails is explained, and is no failure of the job. */
#ifndef PCL_JOB_LEADER_SPAWN_QUEUE_H
#define PCL_JOB_LEADER_SPAWN_QUEUE_H

#include "job/leader/world_monitor.h"

struct spawn_queue;

/* All of it is borrowed, and must outlive the spawner. */
struct spawn_queue_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct world_monitor *world_monitor;
    struct report *report;
};

/* It serves RPC_SPAWN for as long as it exists.  Create it as the first world
 * starts. */
struct spawn_queue *spawn_queue_create(const struct spawn_queue_config *config);
void spawn_queue_destroy(struct spawn_queue *queue);

/* Take a slot's PREPARED. */
void spawn_queue_on_world_ready(struct spawn_queue *queue, int slot,
                                const struct fault *fault);

/* Ranks have exited, so there may be room now. */
void spawn_queue_note_free_cpus(struct spawn_queue *queue);

#endif
