#include "host/network.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "host/address.h"

bool network_is_isolated(void)
{
    return addresses_list(&(struct address_filter){0}).count == 0;
}

char *network_namespace_id(void)
{
    struct buf boot = {0};
    struct stat info = {0};

    file_read("/proc/sys/kernel/random/boot_id", 64, &boot);
    stat("/proc/self/ns/net", &info);
    char *id = xasprintf("%.*s/%ju", (int)strcspn(buf_text(&boot), " \n"),
                         buf_text(&boot), (uintmax_t)info.st_ino);
    buf_release(&boot);
    return id;
}

socklen_t network_parse(const char *text, int port,
                        struct sockaddr_storage *address)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET,
                             .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6,
                              .sin6_port = v4.sin_port};

    if (inet_pton(AF_INET, text, &v4.sin_addr) == 1) {
        memcpy(address, &v4, sizeof(v4));
        return sizeof(v4);
    }
    if (inet_pton(AF_INET6, text, &v6.sin6_addr) == 1) {
        memcpy(address, &v6, sizeof(v6));
        return sizeof(v6);
    }
    return 0;
}

pid_t socket_own_peer(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
                   peer.uid == geteuid()
               ? peer.pid
               : -1;
}
