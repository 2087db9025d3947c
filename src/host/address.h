/* The addresses at which another host might reach this one. */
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
    int prefix;                  /* its subnet's, in bits */
    bool is_bridge;
    bool is_secondary; /* its interface has an earlier one of its family */
    bool is_preferred; /* the batch system itself uses it */
};

struct addresses {
    struct address items[ADDRESSES_MAX];
    int count;
};

/* All of it is borrowed, and any of it may be NULL.  A list has commas or
 * blanks between its interface names, shell patterns and subnets. */
struct address_filter {
    const char *wanted;   /* a list, which overrules the next */
    const char *excluded; /* a list */
    const struct strv *preferred;
};

/* Those that pass FILTER, the likeliest first: the preferred, then others, and
 * bridges last; IPv4 before IPv6.  Loopback's pass only if they are wanted. */
struct addresses addresses_list(const struct address_filter *filter);

/* Append the interfaces that UCX can use for TCP.  It passes over bridges, and
 * warns of one that is named, so they and loopback are the last resort. */
void addresses_name_interfaces(const struct addresses *addresses,
                               struct strv *names);

bool address_is_v6(const struct address *address);
bool addresses_share_subnet(const struct address *a, const struct address *b);

/* Is LIST one that a filter can have? */
bool address_list_is_valid(const char *list);

void addresses_pack(const struct addresses *addresses, struct buf *out);
void addresses_unpack(struct addresses *addresses, struct reader *reader);

#endif
