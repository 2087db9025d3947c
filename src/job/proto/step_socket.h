/* The local socket between a step's client, such as the script's mpirun, and
 * slot 0's launcher.  Each frame is a length, a kind and a body:
 *
 *     the client                 the launcher
 *     REQUEST      ------------> with the client's stdout and stderr
 *     SIGNAL       ------------>
 *                  <------------ INPUT_WANTED
 *     INPUT        ------------> one for each INPUT_WANTED; empty at the end
 *                  <------------ RESULT
 *
 * The socket has an abstract name, and each end checks the other's user. */
#ifndef PCL_JOB_PROTO_STEP_SOCKET_H
#define PCL_JOB_PROTO_STEP_SOCKET_H

#include <sys/socket.h>
#include <sys/un.h>

#include "base/buf.h"

enum step_frame {
    STEP_REQUEST, /* MESH_VERSION, the process's limits, a step_request */
    STEP_SIGNAL,  /* its number */
    STEP_INPUT,   /* bytes */
    STEP_INPUT_WANTED,
    STEP_RESULT, /* the exit status, and a message or "" */
};

enum { STEP_FRAME_MAX = 16 << 20, STEP_INPUT_MAX = 65536, STEP_FD_COUNT = 2 };

/* The control data of a message that carries the descriptors. */
union step_fds {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(STEP_FD_COUNT * sizeof(int))];
};

/* Fill in ADDRESS for the launcher whose other names are in the directory BIN,
 * and return its size. */
socklen_t step_socket_address(const char *bin, struct sockaddr_un *address);

/* Append a frame to OUT.  BODY may be NULL. */
void step_frame_pack(enum step_frame kind, const struct buf *body,
                     struct buf *out);

/* Read the frame at the start of IN.  Return its size, 0 if it is incomplete,
 * or -1 if it is malformed.  BODY points into IN. */
int step_frame_unpack(const struct buf *in, enum step_frame *kind,
                      struct reader *body);

#endif
