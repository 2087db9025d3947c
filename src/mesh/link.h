/* One authenticated connection between two launchers: it carries messages in
 * two lanes, sends heartbeats, and notices silence.
 *
 * Callbacks come from the loop, never from a call made here, and may destroy
 * the link. */
#ifndef PCL_MESH_LINK_H
#define PCL_MESH_LINK_H

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"
#include "mesh/message.h"
#include "mesh/tls.h"

struct event_base;
struct link;

enum link_end {
    LINK_BROKEN,        /* closed, reset, silent, or speaking nonsense */
    LINK_UNREACHABLE,   /* no connection was ever made */
    LINK_OTHER_VERSION, /* the peer has the secret, but another protocol */
};

/* Whole messages, without heartbeats and TLS's share. */
struct traffic {
    struct flow {
        long long messages;
        long long bytes;
    } sent, got;
};

struct link_ops {
    /* The peer has proved that it has the secret, and accepted our proof. */
    void (*established)(struct link *link, void *arg);
    /* MESSAGE is borrowed. */
    void (*received)(struct link *link, struct message *message, void *arg);
    /* Nothing follows; the owner must destroy the link. */
    void (*ended)(struct link *link, enum link_end end, const char *reason,
                  void *arg);
};

/* The link owns FD, an accepted socket. */
struct link *link_accept(struct event_base *loop, struct tls *tls, int fd);

/* Call SLOT at ADDRESS.  NULL with errno set if that fails at once. */
struct link *link_connect(struct event_base *loop, struct tls *tls, int slot,
                          const struct sockaddr_storage *address,
                          socklen_t size);

/* Drops whatever is still unsent. */
void link_destroy(struct link *link);

/* Likewise, but the peer sees the link close only when this process exits. */
void link_destroy_at_exit(struct link *link);

/* Has TCP got through, whatever has become of TLS? */
bool link_is_connected(const struct link *link);

/* Required before the loop runs again; a later call hands the link on. */
void link_set_owner(struct link *link, const struct link_ops *ops, void *arg);

/* Add to TRAFFIC, which is borrowed, from now on. */
void link_count_in(struct link *link, struct traffic *traffic);

/* End the link after SECONDS of silence.  Both ends must agree on it. */
void link_set_timeout(struct link *link, double seconds);

/* Takes a reference of its own.  Only once established. */
void link_send(struct link *link, struct message *message, int to);

#endif
