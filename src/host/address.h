/* Lists and filters this host's IP addresses, to find those at which another
 * host might reach it. */
#ifndef PCL_HOST_ADDRESS_H
#define PCL_HOST_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "base/strv.h"

enum { ADDRESSES_MAX = 32 };

struct address {
    char interface[IF_NAMESIZE];
    char text[INET6_ADDRSTRLEN]; /* numeric */
    int prefix;                  /* subnet prefix length, in bits */
    bool is_bridge;
    bool is_secondary; /* not the first of its family on the interface */
    bool is_preferred; /* the batch system itself uses this address */
};

struct addresses {
    struct address items[ADDRESSES_MAX];
    int count;
};

/* Selects addresses.  Every field is borrowed and may be NULL.  A list consists
 * of interface names, shell patterns and subnets, separated by commas or
 * blanks. */
struct address_filter {
    const char *wanted;   /* list to use; if set, EXCLUDED is ignored */
    const char *excluded; /* list to leave out */
    const struct strv *preferred;
};

/* Return the addresses that pass FILTER, best first: preferred addresses, then
 * ordinary ones, then bridges, with IPv4 before IPv6 in each group.  A loopback
 * address passes only if FILTER->wanted matches it. */
struct addresses addresses_list(const struct address_filter *filter);

/* Append to NAMES the interfaces that UCX can use for TCP.  UCX skips bridges
 * and warns if one is named, so bridges and then loopback are the last
 * resort. */
void addresses_list_interfaces(const struct addresses *addresses,
                               struct strv *names);

bool address_is_v6(const struct address *address);
bool addresses_share_subnet(const struct address *a, const struct address *b);

/* Return whether LIST is well formed for use in an address_filter. */
bool address_list_is_valid(const char *list);

void addresses_pack(const struct addresses *addresses, struct buf *out);
void addresses_unpack(struct addresses *addresses, struct reader *reader);

#endif
