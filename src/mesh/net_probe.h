/* Does an address really lead to another slot's host?
 *
 * A beacon answers every caller with its token, which is random and no secret,
 * and hangs up.  A sounding calls it at several addresses at once. */
#ifndef PCL_MESH_NET_PROBE_H
#define PCL_MESH_NET_PROBE_H

#include "base/strv.h"

enum { NET_PROBE_TOKEN_SIZE = 17, NET_PROBE_CLIENT_ADDRESSES_MAX = 16 };

struct event_base;
struct net_probe_server;
struct net_probe_client;

/* A plain value. */
struct net_probe_target {
    int port; /* 0 if there is no beacon */
    char token[NET_PROBE_TOKEN_SIZE];
};

/* On a port from LOW to HIGH, or any if they are 0.  NULL if there is none. */
struct net_probe_server *net_probe_server_create(struct event_base *loop,
                                                 int low, int high);
void net_probe_server_destroy(struct net_probe_server *probe_server);

/* PROBE_SERVER may be NULL. */
struct net_probe_target
net_probe_target_of(const struct net_probe_server *probe_server);

void net_probe_target_pack(const struct net_probe_target *probe_target,
                           struct buf *out);
struct net_probe_target net_probe_target_unpack(struct reader *reader);

/* Called once, from the loop.  REACHED has a bit for each address that led to
 * the beacon.  It must not destroy the sounding. */
typedef void (*net_probe_client_f)(unsigned reached, void *arg);

struct net_probe_client *net_probe_client_create(
    struct event_base *loop, const struct net_probe_target *probe_target,
    const struct strv *addresses, net_probe_client_f callback, void *arg);
void net_probe_client_destroy(struct net_probe_client *probe_client);

#endif
