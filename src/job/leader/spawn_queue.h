/* The lead's way from a rank's wish for a new world to its start, one wish at a
 * time: find room, have every slot prepare, and hand it to the ledger.  A wish
 * that fails is explained, and is no failure of the job. */
#ifndef PCL_JOB_LEADER_SPAWN_QUEUE_H
#define PCL_JOB_LEADER_SPAWN_QUEUE_H

#include "job/leader/world_monitor.h"

struct spawner;

/* All of it is borrowed, and must outlive the spawner. */
struct spawner_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    struct ledger *ledger;
    struct report *report;
};

/* It serves RPC_SPAWN for as long as it exists.  Create it as the first world
 * starts. */
struct spawner *spawner_create(const struct spawner_config *config);
void spawner_destroy(struct spawner *spawner);

/* Take a slot's PREPARED. */
void spawner_on_prepared(struct spawner *spawner, int slot,
                         const struct fault *fault);

/* Ranks have exited, so there may be room now. */
void spawner_note_vacancy(struct spawner *spawner);

#endif
