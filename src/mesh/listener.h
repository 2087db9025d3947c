/* Accepts connections from other launchers, on IPv4 and IPv6.  Only links whose
 * peer has proved that it has the job's secret are passed on, so the rest of
 * the code never sees an unauthenticated peer. */
#ifndef PCL_MESH_LISTENER_H
#define PCL_MESH_LISTENER_H

#include "host/address.h"
#include "mesh/link.h"

struct listener;

struct listener_config {
    bool loopback_only;
    int low_port; /* 0 for any port */
    int high_port;
    struct address_filter filter; /* selects the addresses to advertise */
};

struct listener_ops {
    /* The callback owns LINK, which is established, and must call
     * link_set_owner(). */
    void (*accepted)(struct link *link, void *arg);
    /* A launcher of another version has connected, and has been told so. */
    void (*mismatched)(const struct error *error, void *arg);
    void (*failed)(const struct error *error, void *arg);
};

/* Return a plain TCP socket that listens as CONFIG specifies, or -1 with ERROR
 * set.  The caller closes it. */
int listener_open_socket(const struct listener_config *config,
                         struct error *error);

/* Return the TCP port to which FD is bound. */
int listener_port_of(int fd);

/* Return the addresses of the socket FD as contact_format() gives them.  The
 * caller frees the result. */
char *listener_describe(int fd, const struct listener_config *config);

/* This takes over FD, a socket from listener_open_socket().  The callbacks may
 * destroy the listener. */
struct listener *listener_create(struct event_base *loop, struct tls *tls,
                                 int fd, const struct listener_config *config,
                                 const struct listener_ops *ops, void *arg);
void listener_destroy(struct listener *listener);

/* Return the listener's addresses as contact_format() gives them.  The result
 * is borrowed. */
const char *listener_contact(const struct listener *listener);

/* Stop or resume accepting.  While the listener is paused, connections wait in
 * the kernel's backlog and use no file descriptor. */
void listener_pause(struct listener *listener, bool paused);

#endif
