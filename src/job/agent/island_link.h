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

struct island;

/* island_is_ready() or island_is_settled() may have become true. */
typedef void (*island_f)(void *arg);

/* VALUE and ARG are the caller's own. */
typedef void (*island_caught_up_f)(int rank, int value, void *arg);

/* Borrows its arguments.  SERVER is NULL at a guest.  Create it as the PLAN or
 * WORLD arrives.  NULL with ERROR set on failure. */
struct island *island_create(const struct world_table *world_table,
                             struct world *world, struct server *server,
                             island_f progressed, void *arg,
                             struct error *error);
void island_destroy(struct island *island);

/* Take a MESSAGE of CHANNEL_ISLAND, whose world READER has read.  -1 if it is
 * malformed. */
int island_receive(struct island *island, const struct message *message,
                   struct reader *reader);

/* Can this slot's ranks be started? */
bool island_is_ready(const struct island *island);

/* Add to ENV what RANK, one of this slot's, needs to find the server. */
void island_set_environment(const struct island *island, int rank,
                            struct strv *env);

/* At the server's slot: tell a guest that its RANK has changed state. */
void island_pass_on(const struct island *island, int rank);

/* RANK, one of this slot's, has gone; no one is to wait for its data. */
void island_note_exit(const struct island *island, int rank);

/* Call CALLBACK, perhaps at once, when the world shows all that RANK has told
 * the server so far.  An exit can overtake a finalize. */
void island_sync(struct island *island, int rank, island_caught_up_f callback,
                 int value, void *arg);

/* Is no such callback outstanding? */
bool island_is_settled(const struct island *island);

/* The job is ending, and the server may be gone: call them all, now and from
 * now on, without waiting. */
void island_give_up(struct island *island);

#endif
