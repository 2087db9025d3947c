/* A slot's tie to its island's PMIx server, wherever that runs.
 *
 * A guest is a slot whose ranks are served by another.  It still starts and
 * judges them, so the server's slot tells it what they need to connect, and
 * when they connect and finalize. */
#ifndef PCL_JOB_AGENT_ISLAND_LINK_H
#define PCL_JOB_AGENT_ISLAND_LINK_H

#include <stdbool.h>

#include "mesh/mesh.h"
#include "pmix/server.h"

struct island_link;

/* island_link_is_ready() or island_link_is_synced() may have become true. */
typedef void (*island_link_f)(void *arg);

/* VALUE and ARG are the caller's own. */
typedef void (*island_link_synced_f)(int rank, int value, void *arg);

/* Borrows its arguments.  SERVER is NULL at a guest.  Create it as the PLAN or
 * WORLD arrives.  NULL with ERROR set on failure. */
struct island_link *island_link_create(const struct world_table *world_table,
                                       struct world *world,
                                       struct server *server,
                                       island_link_f progressed, void *arg,
                                       struct error *error);
void island_link_destroy(struct island_link *link);

/* Take a MESSAGE of CHANNEL_ISLAND, whose world READER has read.  -1 if it is
 * malformed. */
int island_link_receive(struct island_link *link, const struct message *message,
                        struct reader *reader);

/* Can this slot's ranks be started? */
bool island_link_is_ready(const struct island_link *link);

/* Add to ENV what RANK, one of this slot's, needs to find the server. */
void island_link_set_environment(const struct island_link *link, int rank,
                                 struct strv *env);

/* At the server's slot: tell a guest that its RANK has changed state. */
void island_link_send_state(const struct island_link *link, int rank);

/* RANK, one of this slot's, has gone; no one is to wait for its data. */
void island_link_note_exit(const struct island_link *link, int rank);

/* Call CALLBACK, perhaps at once, when the world shows all that RANK has told
 * the server so far.  An exit can overtake a finalize. */
void island_link_sync(struct island_link *link, int rank,
                      island_link_synced_f callback, int value, void *arg);

/* Is no such callback outstanding? */
bool island_link_is_synced(const struct island_link *link);

/* The job is ending, and the server may be gone: call them all, now and from
 * now on, without waiting. */
void island_link_cancel_syncs(struct island_link *link);

#endif
