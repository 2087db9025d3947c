/* The job's published names, at slot 0.  It serves the errands of errand.h.
 *
 * A name is found if its range includes the seeker, and the seeker's range its
 * publisher; of several, the one with the narrowest range, and then the oldest.
 * It is taken if it stands in the same range already, unless both go at their
 * first reading: Open MPI's callers queue up at a port in that way. */
#ifndef PCL_EXCHANGE_NAMES_SERVER_H
#define PCL_EXCHANGE_NAMES_SERVER_H

#include "exchange/names_client.h"

enum { NAME_SERVER_SIZE_MAX = 64 << 20 };

struct name_server;

/* Borrows its arguments. */
struct name_server *name_server_create(struct event_base *loop,
                                       struct rpc *rpc);
void name_server_destroy(struct name_server *name_server);

/* All ranks of WORLD's APP have exited. */
void name_server_end_app(struct name_server *name_server, int world, int app);

#endif
