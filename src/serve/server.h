/* The embedded OpenPMIx server of one island.  The library allows one in a
 * process.  Every function is for the loop's thread. */
#ifndef PCL_SERVE_SERVER_H
#define PCL_SERVE_SERVER_H

#include "base/error.h"
#include "base/strv.h"
#include "exchange/fence.h"
#include "mesh/mesh.h"
#include "serve/world.h"

struct server;

/* Of which ranks a client is told as it connects. */
enum key_scope { KEYS_AUTO, KEYS_ALL, KEYS_ISLAND };

/* The server takes the topology, even if it fails, and shares it with its
 * ranks.  The rest is borrowed, and must outlive it. */
struct server_config {
    struct event_base *loop;
    struct mesh *mesh;
    struct fences *fences;
    const char *node_name;
    const char *directory; /* private, for the library's and ranks' files */
    hwloc_topology_t topology;
    enum key_scope key_scope;
    bool is_hidden; /* the ranks cannot see the directory, so share nothing */
};

/* NULL with ERROR set on failure. */
struct server *server_create(const struct server_config *config,
                             struct error *error);

/* Stop serving, once the ranks are dead, and before the fences are destroyed.
 *
 * The library is not finalized: after a rank has died while connecting, that
 * can hang for ever.  Its thread idles until we exit, so the little that its
 * upcalls touch stays allocated, and no second server can be created. */
void server_close(struct server *server);

/* Register WORLD, which is borrowed, and the island's ranks in it.  0, or -1
 * with ERROR set. */
int server_add_world(struct server *server, struct world *world,
                     struct error *error);

/* Append the variables with which RANK finds the server.  Likewise. */
int server_list_variables(const struct world *world, int rank,
                          struct strv *variables, struct error *error);

/* Take in what ranks have told the library so far.  Call it before judging a
 * rank's exit, which may have overtaken its finalize or abort. */
void server_catch_up(struct server *server);

#endif
