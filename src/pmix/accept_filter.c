#include "pmix/accept_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "pmix/server_private.h"

enum {
    DEFER_ACCEPT_SECONDS = 120,
    /* A real client sends its handshake in one piece of more bytes than
     * this. */
    HANDSHAKE_MIN = 32,
    HEADER_SIZE = 16, /* of each message, which OpenPMIx reads by itself */
    LOOPBACK_INDEX = 1,
};

static int socket_option(int fd, int level, int name)
{
    int value = 0;
    socklen_t size = sizeof(value);

    getsockopt(fd, level, name, &value, &size);
    return value;
}

static bool socket_has_any_address(int fd)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } own = {.v6 = {0}};

    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
    return own.v4.sin_family == AF_INET
               ? own.v4.sin_addr.s_addr == INADDR_ANY
               : IN6_IS_ADDR_UNSPECIFIED(&own.v6.sin6_addr);
}

/* Set up FD if it is OpenPMIx's listening socket.  An inherited listener would
 * not be close-on-exec, the mesh has already closed its listener, and that of
 * the network test is bound to every address. */
static void listener_defer_accept_cb(int fd)
{
    if (socket_option(fd, SOL_SOCKET, SO_ACCEPTCONN) &&
        (fcntl(fd, F_GETFD) & FD_CLOEXEC) && !socket_has_any_address(fd)) {
        /* The kernel stops deferring accepts once the backlog, which may be
         * only 128, is full. */
        listen(fd, INT_MAX);
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT,
                   &(int){DEFER_ACCEPT_SECONDS}, sizeof(int));
    }
}

void accept_filter_enable(void)
{
    file_each_descriptor(listener_defer_accept_cb);
}

/* A client does not set TCP_NODELAY.  After a request that gets no reply, its
 * next one therefore waits 40 ms for our delayed ACK.  MPI_Finalize makes such
 * a request, to deregister its event handlers.  It is known by its short body,
 * which spares fences and gets the extra system call. */
void accept_filter_note_read(int fd, size_t length)
{
    int errnum = errno;

    if (length < HEADER_SIZE && length != sizeof(eventfd_t))
        setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    errno = errnum;
}

/* Fill in ID with the sock_diag identifier of the peer's end of FD.  Return -1
 * if FD is not an IPv4 socket. */
static int peer_identify(int fd, struct inet_diag_sockid *id)
{
    struct sockaddr_in peer = {0};
    struct sockaddr_in own = {0};

    getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
    *id = (struct inet_diag_sockid){
        .idiag_sport = peer.sin_port,
        .idiag_dport = own.sin_port,
        .idiag_src = {peer.sin_addr.s_addr},
        .idiag_dst = {own.sin_addr.s_addr},
        .idiag_if = LOOPBACK_INDEX,
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    return own.sin_family == AF_INET ? 0 : -1;
}

/* If the kernel does not report the socket's owner, return false.  The
 * unguessable namespace name is then the only protection. */
static bool peer_is_another_user(int fd)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof(request),
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    int netlink =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (peer_identify(fd, &request.body.id) == 0 &&
        send(netlink, &request, sizeof(request), 0) > 0)
        recv(netlink, &reply, sizeof(reply), MSG_DONTWAIT);
    file_close(&netlink);
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           reply.body.idiag_uid != geteuid();
}

static bool peer_lacks_handshake(int listener, int fd)
{
    int unread_bytes = 0;

    ioctl(fd, FIONREAD, &unread_bytes);
    return unread_bytes < HANDSHAKE_MIN &&
           socket_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT) > 0;
}

/* Replaces the C library's accept().  It runs on OpenPMIx's thread, which
 * treats EAGAIN as "no pending connection".  The parameters have the types and
 * names of the C library's declaration. */
int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    /* The connection waits in the backlog until its world is registered.  This
     * thread cannot block meanwhile, because OpenPMIx 5 registers on it. */
    if (server_get() && !registration_request(server_get()->registration)) {
        sched_yield();
        errno = EAGAIN;
        return -1;
    }
    int peer = accept4(fd, addr, addr_len, SOCK_CLOEXEC);

    if (peer >= 0 &&
        (peer_lacks_handshake(fd, peer) || peer_is_another_user(peer))) {
        file_close(&peer);
        errno = EAGAIN;
    }
    /* Without TCP_NODELAY, the second of two messages to a rank waits 40 ms for
     * an ACK. */
    if (peer >= 0)
        setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (peer >= 0 && server_get())
        dead_clients_note_accept(server_get()->dead_clients, peer);
    return peer;
}
