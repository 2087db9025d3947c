/* Tests which addresses really lead to another slot's host.
 *
 * The server sends its token, which is random but not secret, on every
 * connection and then closes it.  The client connects to several addresses at
 * once, and checks which of them return that token. */
#ifndef PCL_MESH_NET_PROBE_H
#define PCL_MESH_NET_PROBE_H

#include "base/strv.h"

enum { NET_PROBE_TOKEN_SIZE = 17, NET_PROBE_ADDRESSES_MAX = 16 };

struct event_base;
struct net_probe_server;
struct net_probe_client;

/* What a client needs to recognize a server.  It may be copied freely. */
struct net_probe_target {
    int port; /* 0 if there is no server */
    char token[NET_PROBE_TOKEN_SIZE];
};

/* Listen on a port from LOW to HIGH, or on any port if both are 0.  Return NULL
 * on failure. */
struct net_probe_server *net_probe_server_create(struct event_base *loop,
                                                 int low, int high);
void net_probe_server_destroy(struct net_probe_server *server);

/* Return the port and token of SERVER, or zeros if SERVER is NULL. */
struct net_probe_target
net_probe_target_of(const struct net_probe_server *server);

void net_probe_target_pack(const struct net_probe_target *target,
                           struct buf *out);
struct net_probe_target net_probe_target_unpack(struct reader *reader);

/* The callback runs once, from the event loop, and must not destroy the client.
 * Bit I of REACHED is set if address I led to the server. */
typedef void (*net_probe_client_f)(unsigned reached, void *arg);

/* Start probing TARGET at the first NET_PROBE_ADDRESSES_MAX of ADDRESSES. */
struct net_probe_client *net_probe_client_create(
    struct event_base *loop, const struct net_probe_target *target,
    const struct strv *addresses, net_probe_client_f callback, void *arg);
void net_probe_client_destroy(struct net_probe_client *client);

#endif
