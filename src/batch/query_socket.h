/* Carries queries (query.h) to a launcher on the same machine.  The socket has
 * an abstract name that holds the launcher's PID, and each end checks the
 * other's user. */
#ifndef PCL_BATCH_QUERY_SOCKET_H
#define PCL_BATCH_QUERY_SOCKET_H

#include "base/error.h"
#include "batch/query.h"
#include "host/procfs.h"

struct event_base;
struct query_socket;

/* Listen under the name of PID, and pass each query to ASKED.  Return NULL if
 * that is impossible; the job then runs without the socket. */
struct query_socket *query_socket_create(struct event_base *loop, pid_t pid,
                                         query_f asked, void *arg);
void query_socket_destroy(struct query_socket *server);

/* Append the PIDs under which launchers of any user listen. */
void query_socket_list(struct pids *pids);

/* Connect to the launcher PID.  Return the socket, or -1 with errno set, which
 * is EACCES if the launcher is another user's. */
int query_socket_connect(pid_t pid);

/* Send REQUEST over FD and wait for ANSWER, whose text the caller releases.
 * Return 0, or -1 with ERROR set. */
int query_socket_ask(int fd, const struct query_request *request,
                     struct query_answer *answer, struct error *error);

#endif
