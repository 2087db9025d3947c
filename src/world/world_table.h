/* The table of the worlds (MPI_COMM_WORLDs) known to this slot's launcher, and
 * the services that the PMIx and PMI servers both need from other slots:
 * collectives, published names, spawning and logging. */
#ifndef PCL_WORLD_WORLD_TABLE_H
#define PCL_WORLD_WORLD_TABLE_H

#include "exchange/fence.h"
#include "exchange/names_client.h"
#include "world/world.h"

/* The pointers are borrowed, and must outlive the table. */
struct world_table_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct rpc *rpc;
    int sink_slot; /* the slot that writes this slot's output */
    bool verbose;
};

/* Only src/world, src/pmi and src/pmix may modify the table. */
struct world_table {
    struct world_table_config config;
    struct fences *fences;
    TAILQ_HEAD(, world) worlds; /* oldest first */
    TAILQ_HEAD(, collective) collectives;
    struct strv logged_unsupported; /* features already logged with --verbose */
    struct timer *trim_timer;
};

/* Create the table.  The mesh (the links between the launchers) must be sealed.
 * Every slot needs a table, even without ranks, because fences and RPCs reach
 * every slot. */
struct world_table *world_table_create(const struct world_table_config *config);

/* Destroy the table.  All of its worlds must have been removed. */
void world_table_destroy(struct world_table *world_table);

/* Preparing a world or completing a collective takes more memory than running
 * does.  Return that memory after a pause, which spares a short job, or a loop
 * of fences, the cost. */
void world_table_trim_heap_later(const struct world_table *world_table);

/* Add or remove WORLD, which the table borrows in between.  Removing a world
 * cancels the collectives that include its ranks. */
void world_table_add_world(struct world_table *world_table,
                           struct world *world);
void world_table_remove_world(struct world_table *world_table,
                              struct world *world);

/* Return the world with this NUMBER or NAME, or NULL if it never existed or has
 * been removed. */
struct world *world_table_find_world(const struct world_table *world_table,
                                     int number);
struct world *world_table_find_named(const struct world_table *world_table,
                                     const char *name);

/* Record that RANK, which this slot starts or serves, has exited, so that
 * nothing waits for its data.  Also notify the name server if RANK used it. */
void world_table_note_exit(const struct world_table *world_table,
                           struct world *world, int rank);

/* Record that RANK has failed while the job continues, so that no collective
 * waits for it. */
void world_table_note_failed_rank(struct world_table *world_table,
                                  struct world *world, int rank);

/* Set the owner of NAME_REQUEST to RANK, and send it to slot 0's name
 * server. */
void world_table_send_name_request(const struct world_table *world_table,
                                   struct world *world, int rank,
                                   struct name_request *name_request,
                                   rpc_reply_f callback, void *arg);

/* Request a new world from slot 0.  CALLBACK gets status 0 and the new world's
 * number, or an exit status on failure. */
void world_table_spawn(const struct world_table *world_table,
                       const struct spawn_request *spawn, rpc_reply_f callback,
                       void *arg);

/* Write TEXT to the job's stdout or stderr, among the ranks' output.  CALLBACK
 * may be NULL. */
void world_table_log(const struct world_table *world_table, bool to_stderr,
                     const char *text, rpc_reply_f callback, void *arg);

/* With --verbose, log that a rank requested WHAT, an unsupported feature.  A
 * slot logs each feature only once. */
void world_table_log_unsupported(struct world_table *world_table,
                                 const char *what);

#endif
