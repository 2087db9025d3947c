/* One authenticated TLS connection between two launchers.  A link carries
 * urgent and bulk messages, sends heartbeats, and detects a silent peer.
 *
 * Callbacks run from the event loop, never from inside a function of this
 * header, and may destroy the link. */
#ifndef PCL_MESH_LINK_H
#define PCL_MESH_LINK_H

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"
#include "mesh/message.h"
#include "mesh/tls.h"

#define LINK_BROKEN_REASON "its launcher was killed or its connection broke"

struct event_base;
struct link;

enum link_end {
    LINK_BROKEN,        /* closed, reset, silent, or sent malformed data */
    LINK_UNREACHABLE,   /* no connection was ever made */
    LINK_OTHER_VERSION, /* the peer has the secret, but another version */
};

/* Counts of whole messages, excluding heartbeats and TLS overhead. */
struct traffic {
    struct flow {
        long long messages;
        long long bytes;
    } sent, got;
    int links; /* that were ever accepted */
};

struct link_ops {
    /* The peer has proved that it has the secret, and accepted our proof. */
    void (*established)(struct link *link, void *arg);
    /* MESSAGE is borrowed. */
    void (*received)(struct link *link, struct message *message, void *arg);
    /* No callback follows this one.  The owner must destroy the link. */
    void (*ended)(struct link *link, enum link_end end, const char *reason,
                  void *arg);
    /* Optional: the peer has proved that it has the secret, so messages may be
     * sent, but it may yet drop the link.  This must not destroy LINK. */
    void (*authenticated)(struct link *link, void *arg);
};

/* Start the server's side of a link on FD, an accepted socket.  The link owns
 * FD. */
struct link *link_accept(struct event_base *loop, struct tls *tls, int fd);

/* Start connecting to the launcher of SLOT at ADDRESS.  Return NULL with errno
 * set if that fails immediately. */
struct link *link_connect(struct event_base *loop, struct tls *tls, int slot,
                          const struct sockaddr_storage *address,
                          socklen_t size);

/* Close LINK, which may be NULL, and drop any unsent data. */
void link_destroy(struct link *link);

/* Destroy LINK as link_destroy() does, but keep its socket open, so that the
 * peer sees it close only when this process exits. */
void link_destroy_at_exit(struct link *link);

/* Return whether TCP is connected, whatever the state of the TLS handshake. */
bool link_is_connected(const struct link *link);

/* Set the callbacks.  A new link needs them before the event loop runs again.
 * Calling this again transfers the link to a new owner. */
void link_set_owner(struct link *link, const struct link_ops *ops, void *arg);

/* Count the link's further messages in TRAFFIC, which is borrowed. */
void link_count_traffic(struct link *link, struct traffic *traffic);

/* End the link after SECONDS of silence.  Both ends must agree on it. */
void link_set_timeout(struct link *link, double seconds);

/* Send MESSAGE over LINK, which must be authenticated, addressed to slot TO.
 * The caller keeps its reference. */
void link_send(struct link *link, struct message *message, int to);

#endif
