/* The worlds that this slot knows, and their ways to the other slots.  The PMIx
 * and PMI servers share it. */
#ifndef PCL_WORLD_WORLD_TABLE_H
#define PCL_WORLD_WORLD_TABLE_H

#include "exchange/fence.h"
#include "exchange/names_client.h"
#include "world/world.h"

/* All of it is borrowed, and must outlive the hub. */
struct world_table_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    int sink_slot; /* where this slot's output is written */
    bool verbose;
};

/* Read-only outside src/serve. */
struct world_table {
    struct world_table_config config;
    struct fences *fences;
    TAILQ_HEAD(, world) worlds; /* oldest first */
    TAILQ_HEAD(, collective) collectives;
    struct strv logged_unsupported; /* what has been named under --verbose */
};

/* The mesh must be sealed.  Every slot needs one. */
struct world_table *world_table_create(const struct world_table_config *config);

/* Its worlds must have been removed. */
void world_table_destroy(struct world_table *world_table);

/* WORLD is borrowed in between.  Removal cancels the collectives that it is in.
 */
void world_table_add_world(struct world_table *world_table,
                           struct world *world);
void world_table_remove_world(struct world_table *world_table,
                              struct world *world);

/* NULL if there is none, or none any more. */
struct world *world_table_find_world(const struct world_table *world_table,
                                     int number);
struct world *world_table_find_named(const struct world_table *world_table,
                                     const char *name);

/* RANK, started or served here, has gone; no one is to wait for its data. */
void world_table_note_exit(const struct world_table *world_table,
                           struct world *world, int rank);

/* RANK has died and the job goes on: no collective is to wait for it. */
void world_table_note_failed_rank(struct world_table *world_table,
                                  struct world *world, int rank);

/* Send NAME_REQUEST in the name of RANK, which fills in its party. */
void world_table_send_name_request(const struct world_table *world_table,
                                   struct world *world, int rank,
                                   struct name_request *name_request,
                                   rpc_reply_f callback, void *arg);

/* The answer is status 0 and the new world's number, or else an exit status. */
void world_table_spawn(const struct world_table *world_table,
                       const struct spawn_request *spawn, rpc_reply_f callback,
                       void *arg);

/* Have TEXT written among the ranks' lines.  CALLBACK may be NULL. */
void world_table_log(const struct world_table *world_table, bool to_stderr,
                     const char *text, rpc_reply_f callback, void *arg);

/* Under --verbose, say once that a rank asked for WHAT, which is not served. */
void world_table_log_unsupported(struct world_table *world_table,
                                 const char *what);

#endif
