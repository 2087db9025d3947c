/* The worlds that this slot knows, and their ways to the other slots.  The PMIx
 * and PMI servers share it. */
#ifndef PCL_WORLD_WORLD_TABLE_H
#define PCL_WORLD_WORLD_TABLE_H

#include "exchange/fence.h"
#include "exchange/names_client.h"
#include "world/world.h"

/* All of it is borrowed, and must outlive the hub. */
struct hub_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    int sink_slot; /* where this slot's output is written */
    bool verbose;
};

/* Read-only outside src/serve. */
struct hub {
    struct hub_config config;
    struct fences *fences;
    TAILQ_HEAD(, world) worlds; /* oldest first */
    TAILQ_HEAD(, collective) collectives;
    struct strv declined; /* what has been named under --verbose */
};

/* The mesh must be sealed.  Every slot needs one. */
struct hub *hub_create(const struct hub_config *config);

/* Its worlds must have been removed. */
void hub_destroy(struct hub *hub);

/* WORLD is borrowed in between.  Removal cancels the collectives that it is in.
 */
void hub_add_world(struct hub *hub, struct world *world);
void hub_remove_world(struct hub *hub, struct world *world);

/* NULL if there is none, or none any more. */
struct world *hub_find_world(const struct hub *hub, int number);
struct world *hub_find_named(const struct hub *hub, const char *name);

/* RANK, started or served here, has gone; no one is to wait for its data. */
void hub_note_exit(const struct hub *hub, struct world *world, int rank);

/* RANK has died and the job goes on: no collective is to wait for it. */
void hub_note_casualty(struct hub *hub, struct world *world, int rank);

/* Send NAME_REQUEST in the name of RANK, which fills in its party. */
void hub_send_name_request(const struct hub *hub, struct world *world, int rank,
                           struct name_request *name_request,
                           rpc_reply_f callback, void *arg);

/* The answer is status 0 and the new world's number, or else an exit status. */
void hub_spawn(const struct hub *hub, const struct spawn_request *spawn,
               rpc_reply_f callback, void *arg);

/* Have TEXT written among the ranks' lines.  CALLBACK may be NULL. */
void hub_log(const struct hub *hub, bool to_stderr, const char *text,
             rpc_reply_f callback, void *arg);

/* Under --verbose, say once that a rank asked for WHAT, which is not served. */
void hub_decline(struct hub *hub, const char *what);

#endif
