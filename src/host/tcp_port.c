#include "host/tcp_port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/file.h"

/* Bind a new socket, *FD, to PORT on all addresses, for both IPv4 and IPv6 if
 * the host has both.  Return the bound port, or -1. */
static int socket_bind_any(int *fd, int port)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
    socklen_t size = sizeof(address);

    *fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd >= 0) {
        setsockopt(*fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    } else {
        address.any.sa_family = AF_INET;
        *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    }
    if (*fd < 0 || bind(*fd, &address.any, size) < 0 ||
        getsockname(*fd, &address.any, &size) < 0) {
        file_close(fd);
        return -1;
    }
    setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return ntohs(address.v4.sin_port);
}

/* Start in the middle of the range, because the MPI libraries take their ports
 * from either end. */
int tcp_port_reserve(int low, int high, int *fd, struct error *error)
{
    int count = high - low + 1;

    for (int i = 0; i < count; i++) {
        int port = socket_bind_any(fd, low + (count / 2 + i) % count);

        if (port > 0)
            return port;
    }
    error_set_errno(error,
                    "--torch cannot find a free TCP port for MASTER_PORT");
    return error_set_hint(error, "allow more ports with --ports");
}
