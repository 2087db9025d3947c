/* The job's name service, at slot 0: stores published names, and serves the
 * requests of names_client.h.
 *
 * A look-up finds a name if the name's range includes the requester, and the
 * look-up's range includes the publisher.  Of several matches, the one with the
 * narrowest range wins, and then the oldest.  Publishing fails if the key is
 * already published in the same range, unless both names expire when first
 * read: Open MPI queues the clients of an MPI port in that way. */
#ifndef PCL_EXCHANGE_NAMES_SERVER_H
#define PCL_EXCHANGE_NAMES_SERVER_H

#include "exchange/names_client.h"

enum { NAME_SERVER_SIZE_MAX = 64 << 20 };

struct name_server;

/* LOOP and RPC are borrowed. */
struct name_server *name_server_create(struct event_base *loop,
                                       struct rpc *rpc);
void name_server_destroy(struct name_server *server);

/* Return whether a lookup is waiting that will time out. */
bool name_server_has_timed_wait(const struct name_server *server);

/* Remove the LIFETIME_APP names of program APP in WORLD, whose ranks have all
 * exited. */
void name_server_end_app(struct name_server *server, int world, int app);

#endif
