/* The launcher's end of one connection of proto/step_socket.h. */
#ifndef PCL_JOB_LEADER_STEP_CONNECTION_H
#define PCL_JOB_LEADER_STEP_CONNECTION_H

#include "job/proto/step_socket.h"

struct event_base;
struct step_connection;

struct step_connection_ops {
    /* Handle a frame.  Return -1 to end the connection. */
    int (*received)(enum step_frame kind, struct reader *body, void *arg);
    /* No callback follows this one, which may destroy the connection. */
    void (*ended)(void *arg);
};

/* The result owns FD, a non-blocking socket. */
struct step_connection *
step_connection_create(struct event_base *loop, int fd,
                       const struct step_connection_ops *ops, void *arg);
void step_connection_destroy(struct step_connection *connection);

/* Return the client's stdout and stderr, which are borrowed.  They are -1 if
 * they have not arrived. */
const int *step_connection_fds(const struct step_connection *connection);

/* These never block, since the frames are small and few are on their way. */
void step_connection_want_input(const struct step_connection *connection);
void step_connection_send_result(const struct step_connection *connection,
                                 int status, const char *text);

#endif
