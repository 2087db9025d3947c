#include "pmix/accept_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

enum {
    SILENCE_SECONDS = 120,
    /* A client sends its greeting in one piece, and it is longer than this. */
    GREETING_MIN = 32,
    LOOPBACK_INDEX = 1,
};

static int socket_option(int fd, int level, int name)
{
    int value = 0;
    socklen_t size = sizeof(value);

    getsockopt(fd, level, name, &value, &size);
    return value;
}

/* A listener that we inherited would not be close-on-exec, and the mesh's is
 * closed by now. */
static void accept_filter_enable_cb(int fd)
{
    if (socket_option(fd, SOL_SOCKET, SO_ACCEPTCONN) &&
        (fcntl(fd, F_GETFD) & FD_CLOEXEC)) {
        /* Beyond its backlog, which may be 128, the kernel defers no accept. */
        listen(fd, INT_MAX);
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){SILENCE_SECONDS},
                   sizeof(int));
    }
}

void accept_filter_enable(void)
{
    file_each_descriptor(accept_filter_enable_cb);
}

/* The other end of FD, as the kernel names it.  -1 unless it is IPv4. */
static int caller_identify(int fd, struct inet_diag_sockid *id)
{
    struct sockaddr_in caller = {0};
    struct sockaddr_in own = {0};

    getpeername(fd, (struct sockaddr *)&caller, &(socklen_t){sizeof(caller)});
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
    *id = (struct inet_diag_sockid){
        .idiag_sport = caller.sin_port,
        .idiag_dport = own.sin_port,
        .idiag_src = {caller.sin_addr.s_addr},
        .idiag_dst = {own.sin_addr.s_addr},
        .idiag_if = LOOPBACK_INDEX,
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    return own.sin_family == AF_INET ? 0 : -1;
}

/* Where the kernel will not say, the namespace's name is the only guard. */
static bool caller_is_another_user(int fd)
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
    int kernel =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

    if (caller_identify(fd, &request.body.id) == 0 &&
        send(kernel, &request, sizeof(request), 0) > 0)
        recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT);
    file_close(&kernel);
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           reply.body.idiag_uid != geteuid();
}

static bool caller_is_mute(int listener, int fd)
{
    int waiting = 0;

    ioctl(fd, FIONREAD, &waiting);
    return waiting < GREETING_MIN &&
           socket_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT) > 0;
}

/* On the library's thread, which takes EAGAIN as "no one there after all".
 * The parameters have the C library's types and names. */
int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    int caller = accept4(fd, addr, addr_len, SOCK_CLOEXEC);

    if (caller >= 0 &&
        (caller_is_mute(fd, caller) || caller_is_another_user(caller))) {
        file_close(&caller);
        errno = EAGAIN;
    }
    /* Or the second of two messages to a rank waits 40 ms for an ACK. */
    if (caller >= 0)
        setsockopt(caller, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return caller;
}
