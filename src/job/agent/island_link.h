/* Connects a slot to the PMIx server of its island.  An island is the slots of
 * one host that can share memory; one of them runs a server for all.
 *
 * A client slot is one whose ranks use another slot's server.  It still starts
 * its ranks and classifies their exits, so the server's slot sends it the
 * variables that they need to connect, and reports when they connect and
 * finalize. */
#ifndef PCL_JOB_AGENT_ISLAND_LINK_H
#define PCL_JOB_AGENT_ISLAND_LINK_H

#include <stdbool.h>

#include "mesh/mesh.h"
#include "pmix/server.h"

struct island_link;

/* Called when island_link_is_ready() or island_link_is_synced() may have become
 * true. */
typedef void (*island_link_f)(void *arg);

/* VALUE and ARG are those that were given to island_link_sync(). */
typedef void (*island_link_synced_f)(int rank, int value, void *arg);

/* Create the link, which borrows the arguments.  SERVER is NULL in a client
 * slot, which must create the link as soon as the WORLD arrives.  A sync takes
 * at most SYNC_TIMEOUT seconds.  Return NULL with ERROR set on failure. */
struct island_link *
island_link_create(const struct world_table *world_table, struct world *world,
                   struct server *server, double sync_timeout,
                   island_link_f progressed, void *arg, struct error *error);
void island_link_destroy(struct island_link *link);

/* Handle a MESSAGE of CHANNEL_ISLAND.  READER is past the world's number.
 * Return 0, or -1 if the message is malformed. */
int island_link_receive(struct island_link *link, const struct message *message,
                        struct reader *reader);

/* Return whether the server's variables are known, so that ranks can start. */
bool island_link_is_ready(const struct island_link *link);

/* Add to ENV what RANK, one of this slot's, needs to find the server. */
void island_link_set_environment(const struct island_link *link, int rank,
                                 struct strv *env);

/* In the server's slot, send RANK's new state to the client slot that runs
 * it. */
void island_link_send_state(const struct island_link *link, int rank);

/* Record that RANK, one of this slot's, has exited, so that no rank waits for
 * its data. */
void island_link_note_exit(const struct island_link *link, int rank);

/* Call CALLBACK, perhaps at once, when the world's state reflects all that RANK
 * has had a reply to.  Without this, a rank's exit can be seen before its
 * finalize.  With AWAITS_FINALIZE, also wait for a finalize that OpenPMIx has
 * yet to read, which takes long if its thread is blocked. */
void island_link_sync(struct island_link *link, int rank, bool awaits_finalize,
                      island_link_synced_f callback, int value, void *arg);

/* Return whether no callback of island_link_sync() is outstanding. */
bool island_link_is_synced(const struct island_link *link);

/* Run all outstanding callbacks, and later ones without waiting.  Call this
 * when the job is ending, since the server may be gone. */
void island_link_cancel_syncs(struct island_link *link);

#endif
