/* The embedded OpenPMIx server.
 *
 * One launcher in each island (the slots of a host that can share memory) runs
 * it, for the island's ranks of every world (MPI_COMM_WORLD).  OpenPMIx allows
 * one server in a process.  Call these functions, except server_preload(), only
 * from the event loop's thread. */
#ifndef PCL_PMIX_SERVER_H
#define PCL_PMIX_SERVER_H

#include "base/error.h"
#include "base/strv.h"
#include "world/world_table.h"

struct server;

/* What OpenPMIx must know when it starts.  The strings are borrowed. */
struct server_init_info {
    int slot;
    const char *node_name;
    const char *directory; /* private directory for OpenPMIx's files */
    /* The ranks cannot see DIRECTORY, so do not share the topology through
     * it. */
    bool is_directory_hidden;
};

/* The server takes ownership of TOPOLOGY, even if it fails to start, and shares
 * it with its ranks.  WORLD_TABLE must outlive the server. */
struct server_config {
    struct world_table *world_table;
    struct server_init_info init; /* ignored after server_preload() */
    hwloc_topology_t topology;
    enum key_scope key_scope;
    bool keep_going; /* the job continues when a rank dies */
};

/* Start OpenPMIx, which is the slow part of server_create(), with a copy of
 * TOPOLOGY.  Any thread may call this, at most once and before server_create(),
 * which reports any failure. */
void server_preload(const struct server_init_info *init,
                    hwloc_topology_t topology);

/* Start the server.  On failure, return NULL with ERROR set. */
struct server *server_create(const struct server_config *config,
                             struct error *error);

/* Stop serving.  Call this after the ranks have exited, and before the worlds
 * are removed.
 *
 * OpenPMIx is not finalized, because that can hang forever after a rank has
 * died while connecting.  Its thread idles until the launcher exits, so the
 * little memory that upcalls use stays allocated, and no second server can be
 * created. */
void server_close(struct server *server);

/* Register WORLD, which must be in the world table, and any of its ranks that
 * this server serves.  The ranks' files go in DIRECTORY.  Return 0, or -1 with
 * ERROR set. */
int server_add_world(const struct server *server, const struct world *world,
                     const char *directory, struct error *error);

/* Deregister WORLD, and fail the pending requests for its ranks' data. */
void server_remove_world(struct server *server, const struct world *world);

/* Append to VARIABLES the environment variables with which RANK finds the
 * server.  Return 0, or -1 with ERROR set. */
int server_list_variables(const struct world *world, int rank,
                          struct strv *variables, struct error *error);

/* Process the upcalls that OpenPMIx has made so far. */
void server_sync(struct server *server);

/* Call server_sync(), and return whether OpenPMIx has read all that RANK sent
 * before it exited.  The exit may be noticed before its finalize or abort. */
bool server_has_read_rank(struct server *server, const struct world *world,
                          int rank);

/* Send the island's ranks a PMIx event that reports the failure of RANK.
 * STATUS is its exit status, in the form that a shell reports. */
void server_notify_rank_failed(const struct world *world, int rank, int status,
                               bool is_killed_on_request);

/* Handle a MESSAGE of CHANNEL_EVENT, which carries a PMIx event that a rank has
 * raised.  Every slot must pass such messages here; SERVER is NULL in a slot
 * that has none.  Return -1 if MESSAGE is malformed. */
int server_receive_event(const struct server *server, struct mesh *mesh,
                         struct message *message);

#endif
