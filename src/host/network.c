#include "host/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"

static bool interface_is_usable(const struct ifaddrs *interface, int family)
{
    const struct sockaddr_in6 *v6 = (const void *)interface->ifa_addr;
    unsigned state = interface->ifa_flags & (IFF_UP | IFF_LOOPBACK);

    if (!interface->ifa_addr || interface->ifa_addr->sa_family != family)
        return false;
    /* A link-local address means nothing without the peer's interface. */
    return state == IFF_UP &&
           (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr));
}

static void list_family(const struct ifaddrs *all, int family, struct strv *out)
{
    socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in)
                                       : sizeof(struct sockaddr_in6);
    char text[INET6_ADDRSTRLEN];

    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        if (interface_is_usable(each, family) &&
            getnameinfo(each->ifa_addr, size, text, sizeof(text), NULL, 0,
                        NI_NUMERICHOST) == 0)
            strv_append(out, text);
    }
}

void network_addresses(const struct strv *preferred, struct strv *addresses)
{
    struct ifaddrs *all = NULL;
    struct strv own = {0};

    if (getifaddrs(&all) < 0)
        return;
    list_family(all, AF_INET, &own);
    list_family(all, AF_INET6, &own);
    freeifaddrs(all);
    for (size_t i = 0; i < own.count; i++) {
        if (strv_contains(preferred, own.items[i]))
            strv_append(addresses, own.items[i]);
    }
    for (size_t i = 0; i < own.count; i++) {
        if (!strv_contains(addresses, own.items[i]))
            strv_append(addresses, own.items[i]);
    }
    strv_release(&own);
}

static bool interface_is_bridge(const char *name)
{
    char *path = xasprintf("/sys/class/net/%s/bridge", name);
    bool is_bridge = access(path, F_OK) == 0;

    free(path);
    return is_bridge;
}

static void list_interfaces(const struct ifaddrs *all, bool bridges,
                            struct strv *names)
{
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        /* "eth0:1" is a label for another address of eth0. */
        char *name = xstrndup(each->ifa_name, strcspn(each->ifa_name, ":"));

        if ((interface_is_usable(each, AF_INET) ||
             interface_is_usable(each, AF_INET6)) &&
            (each->ifa_flags & IFF_RUNNING) &&
            interface_is_bridge(name) == bridges && !strv_contains(names, name))
            strv_append(names, name);
        free(name);
    }
}

void network_interfaces(struct strv *names)
{
    struct ifaddrs *all = NULL;

    if (getifaddrs(&all) < 0)
        return;
    list_interfaces(all, false, names);
    if (names->count == 0)
        list_interfaces(all, true, names);
    if (names->count == 0)
        strv_append(names, "lo");
    freeifaddrs(all);
}

bool network_is_isolated(void)
{
    const struct strv none = {0};
    struct strv addresses = {0};

    network_addresses(&none, &addresses);
    bool isolated = addresses.count == 0;
    strv_release(&addresses);
    return isolated;
}

char *network_identity(void)
{
    struct buf boot = {0};
    struct stat namespace = {0};

    file_read("/proc/sys/kernel/random/boot_id", 64, &boot);
    stat("/proc/self/ns/net", &namespace);
    char *identity = xasprintf("%.*s/%ju", (int)strcspn(buf_text(&boot), " \n"),
                               buf_text(&boot), (uintmax_t) namespace.st_ino);
    buf_release(&boot);
    return identity;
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
