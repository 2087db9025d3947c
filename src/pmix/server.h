/* The embedded OpenPMIx server of one island.  The library allows one in a
 * process.  Every function is for the loop's thread. */
#ifndef PCL_PMIX_SERVER_H
#define PCL_PMIX_SERVER_H

#include "base/error.h"
#include "base/strv.h"
#include "world/world_table.h"

struct server;

/* The server takes the topology, even if it fails, and shares it with its
 * ranks.  The hub must outlive it; the rest is borrowed for the call. */
struct server_config {
    struct world_table *world_table;
    const char *node_name;
    const char *directory; /* private, for the library's files */
    hwloc_topology_t topology;
    enum key_scope key_scope;
    bool is_hidden; /* the ranks cannot see the directory, so share nothing */
};

/* NULL with ERROR set on failure. */
struct server *server_create(const struct server_config *config,
                             struct error *error);

/* Stop serving, once the ranks are dead, and before the worlds are removed.
 *
 * The library is not finalized: after a rank has died while connecting, that
 * can hang for ever.  Its thread idles until we exit, so the little that its
 * upcalls touch stays allocated, and no second server can be created. */
void server_close(struct server *server);

/* Register WORLD, one of the hub's, and the island's ranks in it, if any. Their
 * files go in DIRECTORY.  0, or -1 with ERROR set. */
int server_add_world(const struct server *server, const struct world *world,
                     const char *directory, struct error *error);
void server_remove_world(struct server *server, const struct world *world);

/* Append the variables with which RANK finds the server.  0, or -1 with ERROR
 * set. */
int server_list_variables(const struct world *world, int rank,
                          struct strv *variables, struct error *error);

/* Take in what ranks have told the library so far.  Call it before judging a
 * rank's exit, which may have overtaken its finalize or abort. */
void server_sync(struct server *server);

/* Tell the island's ranks that RANK has died, with a shell's STATUS. */
void server_notify_rank_failed(const struct world *world, int rank, int status,
                               bool is_killed_on_request);

/* Hear an event that another island's rank has raised; SERVER may be NULL.
 * Every slot passes CHANNEL_EVENT's messages here.  -1 if it is malformed. */
int server_receive_event(const struct server *server, struct mesh *mesh,
                         struct message *message);

#endif
