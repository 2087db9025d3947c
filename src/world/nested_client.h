/* Detects a rank that starts a second MPI program, as with system(), while its
 * first is still connected.  The second inherits the rank's identity, and would
 * wait for ever in MPI_Init for the other ranks.
 *
 * A second connect alone proves nothing: the first program may have ended
 * without finalizing, and one process may connect through two libraries.  The
 * rank's processes are therefore compared with those at the first connect. */
#ifndef PCL_WORLD_NESTED_CLIENT_H
#define PCL_WORLD_NESTED_CLIENT_H

#include "world/world.h"

/* Record that the rank of TASK has connected.  WAS_CONNECTED means that it has
 * not finalized since it last connected, and IS_WAITING that the client cannot
 * proceed until the caller replies.  Return whether the client is nested. */
bool nested_client_check(struct task *task, bool was_connected,
                         bool is_waiting);

#endif
