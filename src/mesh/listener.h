/* The door.  It takes calls on IPv4 and IPv6, and passes on only those that
 * prove to have the secret; the rest of the mesh never sees a stranger. */
#ifndef PCL_MESH_LISTENER_H
#define PCL_MESH_LISTENER_H

#include "host/address.h"
#include "mesh/link.h"

struct listener;

struct listener_config {
    bool loopback_only;
    int low_port; /* 0 for any port */
    int high_port;
    struct address_filter filter; /* of the addresses that it gives out */
};

struct listener_ops {
    /* Owns LINK, which is established, and must set its owner. */
    void (*accepted)(struct link *link, void *arg);
    void (*failed)(const struct error *error, void *arg);
};

/* A bare socket that listens as CONFIG says, or -1 with ERROR set; its port. */
int listener_open_socket(const struct listener_config *config,
                         struct error *error);
int listener_port_of(int fd);

/* NULL with ERROR set on failure.  The callbacks may destroy the listener. */
struct listener *listener_create(struct event_base *loop, struct tls *tls,
                                 const struct listener_config *config,
                                 const struct listener_ops *ops, void *arg,
                                 struct error *error);
void listener_destroy(struct listener *listener);

/* How to reach it, as contact_format() gives it.  Borrowed. */
const char *listener_contact(const struct listener *listener);

/* While paused, callers wait in the kernel and cost no descriptor. */
void listener_pause(struct listener *listener, bool paused);

#endif
