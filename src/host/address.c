#include "host/address.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/text.h"

#define SEPARATORS ", \t"

enum {
    LIST_LENGTH_MAX = 1024,
    HAS_CARRIER = 0x10000, /* IFF_LOWER_UP, which <net/if.h> lacks */
};

struct subnet {
    unsigned char bytes[sizeof(struct in6_addr)];
    int bits; /* address length: 32, 128, or 0 if the subnet is invalid */
    int prefix;
};

static struct subnet subnet_of(const char *text, int prefix)
{
    struct subnet subnet = {.prefix = prefix};

    if (inet_pton(AF_INET, text, subnet.bytes) == 1)
        subnet.bits = 32;
    else if (inet_pton(AF_INET6, text, subnet.bytes) == 1)
        subnet.bits = 128;
    return subnet;
}

/* Parse a subnet such as "10.1.0.0/16", or a single address. */
static struct subnet subnet_parse(const char *text)
{
    const char *slash = strchr(text, '/');
    char *base = xstrndup(text, strcspn(text, "/"));
    struct subnet subnet = subnet_of(base, 0);

    subnet.prefix = subnet.bits;
    if (slash && text_to_int(slash + 1, 0, subnet.bits, &subnet.prefix) < 0)
        subnet.bits = 0;
    free(base);
    return subnet;
}

static bool subnet_contains(const struct subnet *subnet, const char *text)
{
    struct subnet other = subnet_of(text, 0);

    for (int bit = 0; bit < subnet->prefix; bit++) {
        if ((subnet->bytes[bit / 8] ^ other.bytes[bit / 8]) & 0x80 >> bit % 8)
            return false;
    }
    return subnet->bits > 0 && subnet->bits == other.bits;
}

bool address_is_v6(const struct address *address)
{
    return strchr(address->text, ':') != NULL;
}

bool addresses_share_subnet(const struct address *a, const struct address *b)
{
    struct subnet subnet = subnet_of(a->text, a->prefix);

    return subnet_contains(&subnet, b->text);
}

bool address_list_is_valid(const char *list)
{
    struct strv words = {0};

    if (strlen(list) <= LIST_LENGTH_MAX)
        strv_split(&words, list, SEPARATORS);
    bool is_valid = words.count > 0;
    for (size_t i = 0; i < words.count; i++)
        is_valid &= !strchr(words.items[i], '/') ||
                    subnet_parse(words.items[i]).bits > 0;
    strv_release(&words);
    return is_valid;
}

static bool list_matches(const char *list, const struct address *address)
{
    struct strv words = {0};
    bool matches = false;

    strv_split(&words, list ? list : "", SEPARATORS);
    for (size_t i = 0; i < words.count; i++) {
        struct subnet subnet = subnet_parse(words.items[i]);

        matches |= subnet_contains(&subnet, address->text) ||
                   fnmatch(words.items[i], address->interface, 0) == 0;
    }
    strv_release(&words);
    return matches;
}

/* Query the driver, because sysfs may show another network namespace. */
static bool interface_is_bridge(const char *name)
{
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (void *)&info};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    ioctl(fd, SIOCETHTOOL, &request);
    file_close(&fd);
    return strcmp(info.driver, "bridge") == 0;
}

/* Return SOCKET's address bytes.  Return NULL if FAMILY is not IP, or for an
 * IPv6 link-local address, which is useless without the peer's interface. */
static const unsigned char *socket_bytes(const struct sockaddr *socket,
                                         int family)
{
    const struct sockaddr_in *v4 = (const void *)socket;
    const struct sockaddr_in6 *v6 = (const void *)socket;

    if (socket && family == AF_INET)
        return (const unsigned char *)&v4->sin_addr;
    return socket && family == AF_INET6 &&
                   !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr)
               ? v6->sin6_addr.s6_addr
               : NULL;
}

static bool address_read(struct address *address, const struct ifaddrs *entry)
{
    int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    const unsigned char *bytes = socket_bytes(entry->ifa_addr, family);
    const unsigned char *mask = socket_bytes(entry->ifa_netmask, family);

    if (!bytes || !mask || !(entry->ifa_flags & HAS_CARRIER))
        return false;
    *address = (struct address){0};
    /* "eth0:1" is a label for another address of eth0. */
    snprintf(address->interface, sizeof(address->interface), "%.*s",
             (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
    inet_ntop(family, bytes, address->text, sizeof(address->text));
    for (int i = 0; i < (family == AF_INET ? 4 : 16); i++)
        address->prefix += __builtin_popcount(mask[i]);
    return true;
}

static bool filter_passes(const struct address_filter *filter,
                          const struct address *address, bool is_loopback)
{
    if (filter->wanted)
        return list_matches(filter->wanted, address);
    return !is_loopback && !list_matches(filter->excluded, address);
}

/* Return ADDRESS's sort key.  Lower is better. */
static int address_sort_key(const struct address *address)
{
    int class = address->is_bridge ? 2 : 1;

    return 2 * (address->is_preferred ? 0 : class) + address_is_v6(address);
}

static void addresses_insert(struct addresses *addresses,
                             const struct address *address)
{
    int at = addresses->count;

    while (at > 0 && address_sort_key(&addresses->items[at - 1]) >
                         address_sort_key(address))
        at--;
    if (at == ADDRESSES_MAX)
        return;
    addresses->count += addresses->count < ADDRESSES_MAX;
    memmove(&addresses->items[at + 1], &addresses->items[at],
            (size_t)(addresses->count - 1 - at) * sizeof(*address));
    addresses->items[at] = *address;
}

static bool addresses_have_sibling(const struct addresses *addresses,
                                   const struct address *address)
{
    for (int i = 0; i < addresses->count; i++) {
        if (strcmp(addresses->items[i].interface, address->interface) == 0 &&
            address_is_v6(&addresses->items[i]) == address_is_v6(address))
            return true;
    }
    return false;
}

struct addresses addresses_list(const struct address_filter *filter)
{
    struct addresses addresses = {0};
    struct ifaddrs *all = NULL;
    struct address address;

    if (getifaddrs(&all) < 0)
        return addresses;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        if (!address_read(&address, each) ||
            !filter_passes(filter, &address, each->ifa_flags & IFF_LOOPBACK))
            continue;
        address.is_bridge = interface_is_bridge(address.interface);
        address.is_preferred =
            filter->preferred && strv_contains(filter->preferred, address.text);
        address.is_secondary = addresses_have_sibling(&addresses, &address);
        addresses_insert(&addresses, &address);
    }
    freeifaddrs(all);
    return addresses;
}

static void addresses_append_names(const struct addresses *addresses,
                                   bool bridges, struct strv *names)
{
    for (int i = 0; i < addresses->count; i++) {
        const struct address *address = &addresses->items[i];

        if (address->is_bridge == bridges &&
            !strv_contains(names, address->interface))
            strv_append(names, address->interface);
    }
}

void addresses_list_interfaces(const struct addresses *addresses,
                               struct strv *names)
{
    addresses_append_names(addresses, false, names);
    if (names->count == 0)
        addresses_append_names(addresses, true, names);
    if (names->count == 0)
        strv_append(names, "lo");
}

void addresses_pack(const struct addresses *addresses, struct buf *out)
{
    buf_pack_int(out, addresses->count);
    for (int i = 0; i < addresses->count; i++) {
        const struct address *address = &addresses->items[i];

        buf_pack_string(out, address->interface);
        buf_pack_string(out, address->text);
        buf_pack_int(out, address->prefix);
        buf_pack_int(out, address->is_bridge);
        buf_pack_int(out, address->is_secondary);
        buf_pack_int(out, address->is_preferred);
    }
}

void addresses_unpack(struct addresses *addresses, struct reader *reader)
{
    addresses->count = reader_int(reader, 0, ADDRESSES_MAX);
    for (int i = 0; i < addresses->count; i++) {
        struct address *address = &addresses->items[i];

        reader_copy_string(reader, address->interface, IF_NAMESIZE);
        reader_copy_string(reader, address->text, INET6_ADDRSTRLEN);
        address->prefix = reader_int(reader, 0, 128);
        address->is_bridge = reader_bool(reader);
        address->is_secondary = reader_bool(reader);
        address->is_preferred = reader_bool(reader);
    }
}
